//! How applications stand: `list`, `get`, `refresh` and `history`.

use anyhow::{Result, bail};
use clap::Args;
use serde_json::Value;
use trueup_model::condition;
use trueup_object::ObjectExt;

use super::resources;
use super::select::{App, AppName, Freshness, One};
use crate::Client;
use crate::api::Route;
use crate::output::{Format, Text, cell};

#[derive(Args)]
pub(crate) struct List {
    /// Only with these labels, such as team=shop,tier!=test
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// Only in this project
    #[arg(short, long)]
    project: Vec<String>,
    /// Only from this repository
    #[arg(short, long, value_name = "URL")]
    repo: Option<String>,
    /// Only for the cluster of this name or URL
    #[arg(short, long)]
    cluster: Option<String>,
    /// Only Applications in this namespace
    #[arg(short = 'N', long, value_name = "NAMESPACE")]
    app_namespace: Option<String>,
    /// Only with this in the name
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Only with this sync status
    #[arg(long, value_parser = ["Synced", "OutOfSync", "Unknown"], value_name = "STATUS")]
    sync: Option<String>,
    /// Only with this health
    #[arg(long, value_parser = ["Healthy", "Progressing", "Degraded", "Suspended", "Missing", "Unknown"])]
    health: Option<String>,
}

impl List {
    pub(super) async fn run(self, Client { api, out }: &Client) -> Result<()> {
        let route = Route::to(&["applications"])
            .with("selector", self.selector)
            .with("projects", self.project)
            .with("repo", self.repo)
            .with("cluster", self.cluster)
            .with("appNamespace", self.app_namespace)
            .with("search", self.search)
            .with("sync", self.sync)
            .with("health", self.health);
        let header = ["NAME", "PROJECT", "SYNC", "HEALTH", "POLICY", "REVISION", "CLUSTER", "NAMESPACE", "CONDITIONS"];
        out.list(&api.items(route).await?, "No applications. `trueup app create` makes one.", header, |app| {
            let conditions: Vec<_> = conditions(app).map(|[kind, _]| kind).collect();
            [
                AppName::of(app).to_string(),
                cell(app, &["spec", "project"]),
                verdict(app, "sync"),
                verdict(app, "health"),
                policy(app),
                revisions(&app["status"]["sync"]),
                cluster_of(&app["spec"]["destination"]).to_owned(),
                cell(app, &["spec", "destination", "namespace"]),
                conditions.join(", "),
            ]
        })
    }
}

#[derive(Args)]
pub(crate) struct Get {
    #[command(flatten)]
    app: One,
    #[command(flatten)]
    freshness: Freshness,
    /// Also show what the last sync did to each object
    #[arg(long)]
    show_operation: bool,
}

impl Get {
    pub(super) async fn run(self, Client { api, out }: &Client) -> Result<()> {
        let name = self.app.name()?;
        let app = name.get(api, self.freshness.wanted()).await?.whole;
        let tree = match out.format {
            Format::Tree => Some(api.get(name.route(Some("resource-tree"))).await?),
            _ => None,
        };
        out.show(&app, |text| {
            summary(text, &app);
            text.table(["CONDITION", "MESSAGE"], conditions(&app));
            match &tree {
                Some(tree) => resources::draw(text, &app, tree.list_at(&["nodes"])),
                None => resources::tabulate(text, app.list_at(&["status", "resources"])),
            }
            if self.show_operation {
                let results = app.list_at(&["status", "operationState", "syncResult", "resources"]).iter();
                let keys = ["syncPhase", "kind", "name", "hookPhase", "message"];
                text.table(
                    ["PHASE", "KIND", "NAME", "RESULT", "MESSAGE"],
                    results.map(|it| keys.map(|key| cell(it, &[key]))),
                );
            }
        })
    }
}

pub(super) async fn refresh(Client { api, out }: &Client, name: &AppName, hard: bool) -> Result<()> {
    let app = name.get(api, Some(if hard { "hard" } else { "normal" })).await?.whole;
    out.show(&app, |text| {
        text.line(&standing(&app));
        text.table(["CONDITION", "MESSAGE"], conditions(&app));
    })
}

pub(super) async fn history(Client { api, out }: &Client, name: &AppName) -> Result<()> {
    let app = name.get(api, None).await?.whole;
    let header = ["ID", "DEPLOYED", "REVISION", "BY", "SOURCE"];
    out.list(app.list_at(&["status", "history"]), "It has never been synced.", header, |entry| {
        [
            cell(entry, &["id"]),
            cell(entry, &["deployedAt"]),
            revisions(entry),
            initiator(entry),
            sources(entry).join(", "),
        ]
    })
}

/// An app that could not be compared has no differences to show, which must not pass for having none.
pub(super) fn ensure_compared(app: &App) -> Result<()> {
    let (name, status) = (&app.typed.metadata.name, &app.typed.status);
    let stops = [condition::COMPARISON_ERROR, condition::INVALID_SPEC_ERROR];
    match status.conditions.iter().find(|it| stops.contains(&it.kind.as_str())) {
        Some(stop) => {
            bail!("{name} cannot be compared: {}\nMend that, then run `trueup app refresh {name}`.", stop.message)
        }
        None if status.sync.is_none() => bail!("{name} has not been compared yet: run `trueup app refresh {name}`"),
        None => Ok(()),
    }
}

pub(super) fn standing(app: &Value) -> String {
    let revisions = revisions(&app["status"]["sync"]);
    // An app that is OutOfSync is not at the revision that its status names.
    let at = match verdict(app, "sync").as_str() {
        _ if revisions.is_empty() => "",
        "Synced" => " at ",
        _ => ", compared with ",
    };
    format!("{} is {} and {}{at}{revisions}.", app.name(), verdict(app, "sync"), verdict(app, "health"))
}

fn summary(text: &mut Text, app: &Value) {
    let (spec, state) = (&app["spec"], &app["status"]["operationState"]);
    let last_sync = state["phase"].as_str().map(|phase| {
        let (time, by) = (cell(state, &["startedAt"]), initiator(&state["operation"]));
        format!("{phase} (started {time} by {by}): {}", state.text_at(&["message"]))
    });
    let first = [("Name", AppName::of(app).to_string()), ("Project", cell(spec, &["project"]))];
    let rest = [
        ("Cluster", cluster_of(&spec["destination"]).to_owned()),
        ("Namespace", cell(spec, &["destination", "namespace"])),
        ("Policy", policy(app)),
        ("Revision", revisions(&app["status"]["sync"])),
        ("Sync", verdict(app, "sync")),
        ("Health", verdict(app, "health")),
        ("Last sync", last_sync.unwrap_or_default()),
        ("Deleting since", cell(app, &["metadata", "deletionTimestamp"])),
    ];
    text.fields(first.into_iter().chain(sources(spec).into_iter().map(|source| ("Source", source))).chain(rest));
}

pub(crate) fn cluster_of(destination: &Value) -> &str {
    let name = destination["name"].as_str().filter(|name| !name.is_empty());
    name.unwrap_or(destination.text_at(&["server"]))
}

fn verdict(app: &Value, of: &str) -> String {
    app["status"][of]["status"].as_str().filter(|status| !status.is_empty()).unwrap_or("Unknown").to_owned()
}

pub(super) fn conditions(app: &Value) -> impl Iterator<Item = [String; 2]> {
    app.list_at(&["status", "conditions"]).iter().map(|it| [cell(it, &["type"]), cell(it, &["message"])])
}

fn policy(app: &Value) -> String {
    let automated = &app["spec"]["syncPolicy"]["automated"];
    if automated.is_null() || automated["enabled"] == false {
        return "Manual".to_owned();
    }
    let extras = [("prune", "+prune"), ("selfHeal", "+heal")].into_iter().filter(|(key, _)| automated[key] == true);
    extras.fold("Auto".to_owned(), |policy, (_, extra)| policy + extra)
}

fn initiator(holder: &Value) -> String {
    if holder["initiatedBy"]["automated"] == true {
        "automation".to_owned()
    } else {
        cell(holder, &["initiatedBy", "username"])
    }
}

/// A list under `many` wins over a single value under `one`.
fn one_or_many<'a>(holder: &'a Value, one: &str, many: &str) -> &'a [Value] {
    match holder.list_at(&[many]) {
        [] => holder.get(one).map(std::slice::from_ref).unwrap_or_default(),
        list => list,
    }
}

pub(super) fn all_revisions(holder: &Value) -> impl Iterator<Item = &str> {
    one_or_many(holder, "revision", "revisions").iter().filter_map(Value::as_str)
}

/// With commits cut short.
pub(super) fn revisions(holder: &Value) -> String {
    let short = all_revisions(holder).map(|it| if it.len() >= 40 && is_hex(it) { &it[..7] } else { it });
    short.collect::<Vec<_>>().join(", ")
}

pub(super) fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn sources(holder: &Value) -> Vec<String> {
    let describe = |source: &Value| {
        let parts = ["repoURL", "path", "chart"].map(|key| source.text_at(&[key]));
        let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        format!("{} ({})", parts.join(" "), source["targetRevision"].as_str().unwrap_or("HEAD"))
    };
    one_or_many(holder, "source", "sources").iter().map(describe).collect()
}
