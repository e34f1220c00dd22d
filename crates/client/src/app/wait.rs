//! `trueup app wait`.

use anyhow::{Result, bail};
use clap::Args;
use serde_json::Value;

use super::follow::{Follower, Patience};
use super::progress::Progress;
use super::select::Many;
use super::status;
use crate::Client;
use crate::api::Failure;

const SHORTEST_COMMIT: usize = 7;

#[derive(Args)]
pub(crate) struct Wait {
    #[command(flatten)]
    apps: Many,
    #[command(flatten)]
    goal: Goal,
    /// Until it is gone
    #[arg(long, conflicts_with = "Goal")]
    delete: bool,
    #[command(flatten)]
    patience: Patience,
}

#[derive(Args, Default, PartialEq)]
struct Goal {
    /// Until it is Synced
    #[arg(long)]
    sync: bool,
    /// Until it is Healthy; fails if it turns Degraded
    #[arg(long)]
    health: bool,
    /// Until it is Suspended, or else as --health or --degraded say
    #[arg(long)]
    suspended: bool,
    /// Until it is Degraded, or else as --health or --suspended say
    #[arg(long)]
    degraded: bool,
    /// Until no sync runs
    #[arg(long)]
    operation: bool,
    /// Until it is Synced, Healthy and idle at this commit or chart version
    #[arg(long, value_name = "SHA", conflicts_with_all = ["suspended", "degraded"])]
    revision: Option<String>,
}

impl Goal {
    fn completed(self) -> Self {
        if self.revision.is_none() && self != Self::default() {
            return self;
        }
        Self { sync: true, health: true, operation: true, ..self }
    }

    fn is_at_revision(&self, app: &Value) -> bool {
        self.revision.as_deref().is_none_or(|wanted| {
            let is_commit = wanted.len() >= SHORTEST_COMMIT && status::is_hex(wanted);
            let is_meant = |found: &str| found == wanted || (is_commit && found.starts_with(&wanted.to_lowercase()));
            status::all_revisions(&app["status"]["sync"]).any(is_meant)
        })
    }

    fn is_met(&self, app: &Value) -> bool {
        let healths = [("Healthy", self.health), ("Suspended", self.suspended), ("Degraded", self.degraded)];
        let healths: Vec<_> = healths.into_iter().filter_map(|(name, is_wanted)| is_wanted.then_some(name)).collect();
        (healths.is_empty() || healths.iter().any(|name| app["status"]["health"]["status"] == *name))
            && (!self.sync || app["status"]["sync"]["status"] == "Synced")
            && !(self.operation && is_busy(app))
            && self.is_at_revision(app)
    }

    /// The health from before a sync has ended may still be the previous commit's.
    fn is_lost(&self, app: &Value) -> bool {
        let is_degraded = app["status"]["health"]["status"] == "Degraded";
        self.health && !self.degraded && is_degraded && !is_busy(app) && self.is_at_revision(app)
    }
}

fn is_busy(app: &Value) -> bool {
    let phase = &app["status"]["operationState"]["phase"];
    !app["operation"].is_null() || phase == "Running" || phase == "Terminating"
}

impl Wait {
    pub(super) async fn run(self, Client { api, out }: &Client) -> Result<()> {
        let (goal, deadline) = (self.goal.completed(), self.patience.deadline());
        let mut results = Vec::new();
        for name in self.apps.names(api).await? {
            let found = name.get(api, None).await;
            if self.delete {
                match found {
                    Err(error) if Failure::status(&error).is_some_and(|it| matches!(it.as_u16(), 403 | 404)) => {}
                    found => Follower::new(api, found?, deadline).deleted().await?,
                }
                out.progress(&format!("{name} is gone, or you may not see it.").into())?;
                continue;
            }
            let mut follower = Follower::new(api, found?, deadline);
            let (mut progress, mut told, mut was_well) = (Progress::default(), String::new(), false);
            loop {
                let app = &follower.app.whole;
                if is_busy(app) {
                    out.progress(&progress.news(&follower.app.typed))?;
                }
                if told != status::standing(app) {
                    told = status::standing(app);
                    out.progress(&told.clone().into())?;
                }
                if goal.is_met(app) {
                    break;
                }
                if was_well && goal.is_lost(app) {
                    bail!("{name} has turned Degraded: `trueup app get {name}` shows which object");
                }
                was_well |= app["status"]["health"]["status"] != "Degraded";
                follower.changed().await?;
            }
            results.push(follower.app.whole);
        }
        out.results(results)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_goal_is_met_only_when_all_of_it_is() {
        let app = |sync, health, phase| {
            json!({"status": {
                "sync": {"status": sync, "revisions": ["1.2.30", "abcdef0123"]},
                "health": {"status": health}, "operationState": {"phase": phase},
            }})
        };
        let at = |revision: &str| Goal { revision: Some(revision.to_owned()), ..Goal::default() };
        let well = || app("Synced", "Healthy", "Succeeded");
        let cases = [
            (Goal::default(), well(), true),
            (Goal::default(), app("Synced", "Healthy", "Running"), false),
            (Goal { sync: true, ..Goal::default() }, app("Synced", "Degraded", "Running"), true),
            (Goal { health: true, suspended: true, ..Goal::default() }, app("OutOfSync", "Suspended", ""), true),
            (at("ABCDEF0"), well(), true),
            (at("1.2.30"), well(), true),
            (at("1.2.3"), well(), false),
            (at("abc"), well(), false),
            (at(""), well(), false),
            (Goal { sync: true, ..at("abcdef0") }, app("Synced", "Progressing", "Succeeded"), false),
        ];
        for (number, (goal, app, is_met)) in cases.into_iter().enumerate() {
            assert_eq!(goal.completed().is_met(&app), is_met, "case {number}");
        }
    }
}
