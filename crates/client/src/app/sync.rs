//! Starts and stops operations: `sync`, `rollback` and `terminate-op`.

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde_json::{Value, json};
use tokio::time::Instant;
use trueup_model::{Operation, OperationState, Phase, ResultCode, SyncStatus, own};
use trueup_object::ObjectExt;

use super::follow::{Follower, Patience};
use super::progress::Progress;
use super::select::{self, App, AppName, Many, One};
use super::status;
use crate::Client;
use crate::edit::Edit;
use crate::input::{self, Consent, Pair};
use crate::output::remark;

#[derive(Args)]
pub(crate) struct Sync {
    #[command(flatten)]
    apps: Many,
    /// Sync to this branch, tag or commit
    #[arg(long)]
    revision: Option<String>,
    /// Delete objects that are no longer declared
    #[arg(long)]
    prune: bool,
    /// Show what would happen, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Only put back what drifted, at the last synced revision, with no hooks and no history
    #[arg(long, conflicts_with_all = ["revision", "prune", "resource", "strategy", "force"])]
    self_heal: bool,
    /// Sync only this object; the group may be empty
    #[arg(long, value_name = "GROUP:KIND:[NAMESPACE/]NAME", value_parser = resource)]
    resource: Vec<Value>,
    /// `apply` runs no hooks
    #[arg(long, value_parser = ["hook", "apply"])]
    strategy: Option<String>,
    /// Delete and create again what cannot be patched
    #[arg(long)]
    force: bool,
    /// Replace objects rather than patch them
    #[arg(long)]
    replace: bool,
    /// Use server-side apply
    #[arg(long)]
    server_side: bool,
    /// Leave alone what is already Synced
    #[arg(long)]
    apply_out_of_sync_only: bool,
    /// Try a failed sync again this many times
    #[arg(long, value_name = "COUNT")]
    retry_limit: Option<u32>,
    /// A note to keep with the operation
    #[arg(long, value_name = "KEY=VALUE", value_parser = input::pair)]
    info: Vec<Pair>,
    /// Return once the sync has been asked for
    #[arg(long = "async", conflicts_with = "timeout")]
    detach: bool,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    consent: Consent,
}

fn resource(text: &str) -> Result<Value, &'static str> {
    let [group, kind, name] = text.splitn(3, ':').collect::<Vec<_>>()[..] else {
        return Err("write it as GROUP:KIND:NAME, such as apps:Deployment:web or :Service:web");
    };
    let (namespace, name) = name.split_once('/').unwrap_or(("", name));
    Ok(json!({"group": group, "kind": kind, "namespace": namespace, "name": name}))
}

impl Sync {
    /// One app that fails does not stop the others.
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let names = self.apps.names(&client.api).await?;
        if !self.dry_run && (self.prune || self.force || self.replace) {
            self.consent.ask(&format!("This may delete or replace objects of {}. Go on?", select::joined(&names)))?;
        }
        let deadline = self.patience.deadline();
        let (mut synced, mut failed) = (Vec::new(), Vec::new());
        let is_alone = names.len() == 1;
        for name in names {
            match self.one(client, &name, deadline).await {
                Ok(app) => synced.push(app),
                Err(error) if is_alone => return Err(error),
                Err(error) => {
                    remark(&format!("trueup: {error:#}"));
                    failed.push(name);
                }
            }
        }
        client.out.results(synced)?;
        ensure!(failed.is_empty(), "could not sync {}", select::joined(&failed));
        Ok(())
    }

    async fn one(&self, client: &Client, name: &AppName, deadline: Option<Instant>) -> Result<Value> {
        ensure!(deadline.is_none_or(|deadline| Instant::now() < deadline), "timed out before the sync of {name} began");
        let request = self.request(&name.get(&client.api, None).await?)?;
        let started = start(client, name, "sync", request).await?;
        if started.typed.operation.is_none() && self.self_heal {
            client.out.progress(&format!("Nothing in {name} has drifted.").into())?;
            return Ok(started.whole);
        }
        if self.detach {
            client.out.progress(&format!("Asked for a sync. `trueup app wait {name}` waits for it.").into())?;
            return Ok(started.whole);
        }
        let (app, state) = finish(client, started, deadline).await?;
        let results = state.sync_result.iter().flat_map(|result| &result.resources);
        let left = results.filter(|result| result.status == Some(ResultCode::PruneSkipped)).count();
        let is_synced = app.typed.status.sync.as_ref().is_some_and(|sync| sync.status == SyncStatus::Synced);
        let is_partial = self.dry_run || self.self_heal || !self.resource.is_empty();
        if left > 0 && !is_synced && !is_partial {
            let advice = if self.prune { "they are marked Prune=false" } else { "--prune deletes them" };
            bail!("{name} still has objects that are no longer declared ({left}): {advice}");
        }
        Ok(app.whole)
    }

    fn request(&self, app: &App) -> Result<Value> {
        let resources: Vec<Value> = self.resource.iter().map(|wanted| locate(app, wanted)).collect::<Result<_>>()?;
        let infos: Value = self.info.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
        let mut request = json!({
            "prune": self.prune, "dryRun": self.dry_run, "selfHeal": self.self_heal,
            "resources": resources, "infos": infos,
        });
        if self.revision.is_some() && app.typed.spec.has_multiple_sources() {
            bail!("--revision is for an application with one source: use `trueup app set --source-position`");
        }
        request.put(&["revision"], self.revision.as_deref());
        request.put(&["retryStrategy", "limit"], self.retry_limit);
        if self.force || self.strategy.is_some() {
            request.put(&["strategy", self.strategy.as_deref().unwrap_or("hook"), "force"], Some(self.force));
        }
        let options = [
            ("Replace", self.replace),
            ("ServerSideApply", self.server_side),
            ("ApplyOutOfSyncOnly", self.apply_out_of_sync_only),
        ];
        for (option, _) in options.into_iter().filter(|(_, is_on)| *is_on) {
            // A request's options replace the app's, which are not meant to go.
            if request["syncOptions"].is_null() {
                request.put(&["syncOptions", "items"], Some(app.typed.spec.sync_options()));
            }
            let is_same = |item: &Value| item.text_at(&[]).split('=').next() == Some(option);
            request.put_item(&["syncOptions", "items"], Some(format!("{option}=true").into()), is_same);
        }
        Ok(request)
    }
}

/// A misspelt object would otherwise give a successful sync of nothing.
fn locate(app: &App, wanted: &Value) -> Result<Value> {
    let is_meant = |entry: &&Value| {
        let same = |field: &str| entry.text_at(&[field]) == wanted.text_at(&[field]);
        same("group") && same("kind") && same("name") && (same("namespace") || wanted["namespace"] == "")
    };
    let (name, key) = (app.whole.name(), super::resources::key(wanted));
    match app.whole.list_at(&["status", "resources"]).iter().filter(is_meant).collect::<Vec<_>>()[..] {
        [entry] => {
            Ok(["group", "kind", "namespace", "name"].map(|it| (it, entry.text_at(&[it]))).into_iter().collect())
        }
        [] => bail!("{name} has no {key}: `trueup app resources {name}` lists its objects"),
        _ => bail!("{name} has {key} in several namespaces: write GROUP:KIND:NAMESPACE/NAME"),
    }
}

#[derive(Args)]
pub(crate) struct Rollback {
    #[command(flatten)]
    app: One,
    /// From `trueup app history` [default: the last sync that succeeded before the newest one]
    id: Option<i64>,
    /// Delete objects that were not declared then
    #[arg(long)]
    prune: bool,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    consent: Consent,
}

impl Rollback {
    pub(super) async fn run(self, client: &Client) -> Result<()> {
        let name = self.app.name()?;
        let app = name.get(&client.api, None).await?.whole;
        let mut history = app.list_at(&["status", "history"]).iter().rev();
        let entry = match self.id {
            Some(id) => history.find(|entry| entry["id"].as_i64().unwrap_or_default() == id),
            None => previous(&app),
        };
        let entry =
            entry.with_context(|| format!("there is no such sync to go back to: see `trueup app history {name}`"))?;
        let pruning = if self.prune { ", deleting what was not declared then" } else { "" };
        self.consent.ask(&format!("Roll {name} back to {}{pruning}?", status::revisions(entry)))?;
        let request = json!({"id": entry["id"].as_i64().unwrap_or_default(), "prune": self.prune, "pin": true});
        let started = start(client, &name, "rollback", request).await?;
        if started.whole.annotation(own::PIN).is_some() {
            let until = format!("`trueup app resume {name}`, or a commit that changes what it renders");
            client.out.progress(&format!("Pinned {name}. It stays there until {until}.").into())?;
        }
        client.out.results(vec![finish(client, started, self.patience.deadline()).await?.0.whole])
    }
}

pub(super) async fn terminate(Client { api, out }: &Client, name: &AppName) -> Result<()> {
    out.done(&api.delete(name.route(Some("operation"))).await?, &format!("The sync of {name} is being stopped."))
}

/// Where a rollback goes if it is not told.
fn previous(app: &Value) -> Option<&Value> {
    let (history, state) = (app.list_at(&["status", "history"]), app.at(&["status", "operationState"]));
    let is_unfinished = state["syncResult"].is_object()
        && state["phase"] != "Succeeded"
        && state["operation"]["sync"]["dryRun"] != true;
    let tried = history.iter().rposition(|entry| status::revisions(entry) == status::revisions(&state["syncResult"]));
    match tried {
        // A release whose sync is stuck or has failed is not in the history.
        None if is_unfinished => history.last(),
        // A rollback that has failed is tried again.
        Some(place) if is_unfinished && place + 1 < history.len() => history.get(place),
        _ => {
            let release =
                |entry: &Value| ["revision", "revisions", "source", "sources"].map(|name| entry[name].clone());
            let other = history.iter().rfind(|entry| Some(release(entry)) != history.last().map(release));
            other.or(history.iter().nth_back(1))
        }
    }
}

async fn start(client: &Client, name: &AppName, verb: &str, mut request: Value) -> Result<App> {
    request.put(&["appNamespace"], name.namespace.as_deref());
    let started = client.api.post(name.route(Some(verb)), &request).await;
    App::read(started.with_context(|| format!("cannot sync {name}"))?)
}

/// After a rollback, the status may name the newest commit for a moment longer.
fn awaits_pin(app: &App, asked: &Operation) -> bool {
    let (Some(pin), Some(sync), Some(state)) = (app.whole.annotation(own::PIN), &asked.sync, &app.typed.status.sync)
    else {
        return false;
    };
    let compared = if state.revisions.is_empty() { state.revision.clone() } else { state.revisions.join(",") };
    pin == sync.all_revisions().join(",") && state.status != SyncStatus::Unknown && compared != pin
}

/// Shows the operation until it has succeeded and the app's status has caught up with it.
async fn finish(client: &Client, started: App, deadline: Option<Instant>) -> Result<(App, OperationState)> {
    let Client { api, out } = client;
    let (name, asked) = (AppName::of(&started.whole), started.typed.operation.clone().unwrap_or_default());
    let is_dry = asked.sync.as_ref().is_some_and(|sync| sync.dry_run);
    let at = status::revisions(&started.whole["operation"]["sync"]);
    out.progress(&format!("Syncing {name} to {at}{}", if is_dry { " (dry run)" } else { "" }).into())?;

    let (mut follower, mut progress) = (Follower::new(api, started, deadline), Progress::default());
    let mut before = follower.app.typed.status.operation_state.clone().filter(|state| state.phase.is_finished());
    let state = loop {
        let app = &follower.app.typed;
        if app.operation.is_none() || app.status.operation_state != before {
            before = None;
            out.progress(&progress.news(app))?;
            match &app.status.operation_state {
                Some(state) if state.operation.initiated_by != asked.initiated_by => {
                    bail!(
                        "another sync of {name} began before this one's result was seen: see `trueup app history {name}`"
                    )
                }
                Some(state) if state.phase.is_finished() => break state.clone(),
                None if app.operation.is_none() => bail!("the sync of {name} was withdrawn before it began"),
                _ => {}
            }
        }
        follower.changed().await?;
    };
    if state.phase != Phase::Succeeded {
        bail!("the sync of {name} failed: {}\n`trueup app get {name} --show-operation` shows more.", state.message);
    }
    // A command that follows this one must not find the operation still there.
    let is_behind = |app: &App| {
        let is_ours = app.typed.status.operation_state.as_ref() == Some(&state);
        is_ours
            && (app.typed.operation.as_ref() == Some(&asked)
                || (!is_dry && app.typed.status.reconciled_at < state.finished_at)
                || awaits_pin(app, &asked))
    };
    while is_behind(&follower.app) {
        follower.changed().await?;
    }
    out.progress(&format!("Succeeded. {}", status::standing(&follower.app.whole)).into())?;
    Ok((follower.app, state))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rollback_goes_to_the_last_release_before_the_one_in_trouble() {
        for (phase, revision, expected) in
            [("Succeeded", "c", "b"), ("Failed", "c", "b"), ("Running", "d", "c"), ("Failed", "a", "a")]
        {
            let state = json!({"phase": phase, "syncResult": {"revision": revision}});
            let history = ["a", "b", "c", "c"].map(|revision| json!({"revision": revision}));
            let app = json!({"status": {"history": history, "operationState": state}});
            assert_eq!(previous(&app).unwrap()["revision"], expected, "{phase} {revision}");
        }
    }
}
