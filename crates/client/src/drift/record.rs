//! `timeline`, and `approve`, which adds to it.

use anyhow::{Context, Result, ensure};
use clap::Args;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use trueup_model::drift::HeldDeletions;
use trueup_object::ObjectExt;

use super::{Subject, words};
use crate::{
    Client,
    input::Consent,
    output::{Text, cell},
};

#[derive(Args)]
#[group(skip)]
pub(crate) struct Timeline {
    /// Only this many of the newest entries
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..))]
    limit: Option<u16>,
}

impl Timeline {
    pub(crate) async fn run(self, Client { api, out }: &Client, subject: &Subject) -> Result<()> {
        let answer = api.get(subject.route("timeline").with("limit", self.limit)).await;
        let (answer, now) = (answer.with_context(|| subject.name.clone())?, Timestamp::now());
        let rows = answer.list_at(&["items"]).iter().map(|entry| {
            let [time, kind, actor, message] = ["time", "type", "actor", "message"].map(|key| cell(entry, &[key]));
            let distance = words::distance(&time, now).unwrap_or_default();
            [time, distance, kind, actor, message]
        });
        out.show(&answer, |text| match rows.len() {
            0 => text.line(&format!("Nothing is on record for {}.", subject.name)),
            _ => text.table(["TIME", "WHEN", "TYPE", "ACTOR", "MESSAGE"], rows),
        })
    }
}

#[derive(Args)]
#[group(skip)]
pub(crate) struct Approve {
    /// Only if the list still has this id, as --dry-run gave it
    #[arg(long)]
    id: Option<String>,
    /// Only list what would be deleted
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    consent: Consent,
}

impl Approve {
    /// The server is told which list was shown, and refuses if that has changed meanwhile.
    pub(crate) async fn run(self, Client { api, out }: &Client, subject: &Subject) -> Result<()> {
        let is_app = subject.command == "app";
        let answer = api.get(subject.route(if is_app { "drift" } else { "deletions" })).await;
        let answer = answer.with_context(|| subject.name.clone())?;
        let listed = if is_app { &answer["heldDeletions"] } else { &answer };
        let held = Option::<HeldDeletions>::deserialize(listed).context("cannot read the server's list")?;
        let HeldDeletions { id, resources } = held.unwrap_or_default();
        ensure!(!resources.is_empty(), "no deletion of {} is waiting for approval", subject.name);
        let list = |text: &mut Text| {
            let rows = resources.iter().map(|it| [&it.kind, &it.namespace, &it.name, &it.reason].map(String::clone));
            text.table(["KIND", "NAMESPACE", "NAME", "HELD BECAUSE"], rows);
        };
        if self.dry_run {
            return out.show(listed, |text| {
                list(text);
                text.line(&format!("\nTo approve this list and no other, add --id {id}"));
            });
        }
        let mut text = Text::default();
        list(&mut text);
        out.progress(&text)?;
        self.consent.ask(&format!("Delete these ({})?", resources.len()))?;
        let approved = api.post(subject.route("approve"), &subject.body(json!({"id": self.id.unwrap_or(id)}))).await;
        let approved = approved.with_context(|| format!("cannot approve the deletions of {}", subject.name))?;
        out.done(&approved, "Approved. They go as soon as no hold or sync window is in the way.")
    }
}
