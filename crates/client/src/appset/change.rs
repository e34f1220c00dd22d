//! Makes, tries out and deletes ApplicationSets.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use serde_json::{Value, json};
use trueup_object::ObjectExt;

use super::{Home, SetName, status};
use crate::Client;
use crate::api::Route;
use crate::edit::Edit;
use crate::input::{self, Consent};
use crate::output::cell;

#[derive(Args)]
struct Files {
    /// A file of ApplicationSets; `-` is standard input
    #[arg(value_name = "FILE", required_unless_present = "file")]
    files: Vec<PathBuf>,
    /// The same, as the other commands write it
    #[arg(short, long)]
    file: Vec<PathBuf>,
    #[command(flatten)]
    home: Home,
}

impl Files {
    fn read(&self) -> Result<Vec<Value>> {
        let mut sets = Vec::new();
        for file in self.files.iter().chain(&self.file) {
            sets.extend(input::objects(file, "ApplicationSet")?);
        }
        for set in sets.iter_mut().filter(|set| set.namespace().is_empty()) {
            set.put(&["metadata", "namespace"], self.home.appset_namespace.as_deref());
        }
        for set in sets.iter().filter(|set| !set.namespace().is_empty()) {
            self.home.name(&SetName::of(set).to_string())?;
        }
        Ok(sets)
    }
}

#[derive(Args)]
pub(crate) struct Create {
    #[command(flatten)]
    files: Files,
    /// Replace an ApplicationSet of the same name
    #[arg(long)]
    upsert: bool,
    /// Save nothing, and name the applications that it would have
    #[arg(long)]
    dry_run: bool,
}

impl Create {
    pub(super) async fn run(self, Client { api, out }: &Client) -> Result<()> {
        let mut created = Vec::new();
        for set in &self.files.read()? {
            let route = Route::to(&["applicationsets"]).with("upsert", [self.upsert]).with("dryRun", [self.dry_run]);
            let kept = api.post(route, set).await.with_context(|| format!("cannot create {}", set.name()))?;
            input::warn_of_dropped_fields(set, &kept);
            let name = SetName::of(&kept);
            let apps: Vec<_> =
                kept.list_at(&["status", "resources"]).iter().map(|app| app.text_at(&["name"])).collect();
            let sentence = match (self.dry_run, apps.is_empty()) {
                (true, true) => format!("Nothing was saved. {name} would have no application."),
                (true, false) => {
                    format!("Nothing was saved. {name} would have these applications: {}.", apps.join(", "))
                }
                (false, _) => format!("Saved the ApplicationSet {name}."),
            };
            out.progress(&sentence.into())?;
            created.push(kept);
        }
        out.results(created)
    }
}

#[derive(Args)]
pub(crate) struct Generate {
    #[command(flatten)]
    files: Files,
}

impl Generate {
    pub(super) async fn run(self, Client { api, out }: &Client) -> Result<()> {
        let mut apps = Vec::new();
        for set in &self.files.read()? {
            let answer = api.post(Route::to(&["applicationsets", "generate"]), &json!({"applicationSet": set})).await;
            let answer = answer.with_context(|| format!("cannot generate {}", set.name()))?;
            apps.extend_from_slice(answer.list_at(&["applications"]));
        }
        let header = ["NAME", "PROJECT", "CLUSTER", "NAMESPACE", "REPOSITORY", "PATH", "REVISION"];
        out.list(&apps, "It generates no application.", header, |app| {
            let (spec, destination) = (&app["spec"], &app["spec"]["destination"]);
            let source = spec.list_at(&["sources"]).first().unwrap_or(&spec["source"]);
            [
                app.name().to_owned(),
                cell(spec, &["project"]),
                cell(destination, &["name"]) + &cell(destination, &["server"]),
                cell(destination, &["namespace"]),
                cell(source, &["repoURL"]),
                cell(source, &["path"]) + &cell(source, &["chart"]),
                cell(source, &["targetRevision"]),
            ]
        })
    }
}

#[derive(Args)]
pub(crate) struct Delete {
    /// NAME, or NAMESPACE/NAME
    #[arg(value_name = "APPSET", required = true)]
    sets: Vec<String>,
    #[command(flatten)]
    home: Home,
    #[command(flatten)]
    consent: Consent,
}

impl Delete {
    pub(super) async fn run(self, Client { api, out }: &Client) -> Result<()> {
        let names: Vec<_> = self.sets.iter().map(|text| self.home.name(text)).collect::<Result<_>>()?;
        // All are looked up first, so that a misspelt name deletes none.
        let mut apps = 0;
        for name in &names {
            apps += status::app_count(&name.get(api).await?);
        }
        self.consent.ask(&format!("Delete {}, and {apps} applications?", self.sets.join(", ")))?;
        for name in &names {
            api.delete(name.route(&[])).await.with_context(|| format!("cannot delete {name}"))?;
            out.progress(&format!("Deleting {name}.").into())?;
        }
        out.results(names.iter().map(|name| json!({"name": name.to_string()})).collect())
    }
}
