//! Makes, changes and deletes Applications.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use reqwest::StatusCode;
use serde_json::{Value, json};
use trueup_model::names;
use trueup_object::ObjectExt;

use super::follow::{Follower, Patience};
use super::select::{self, AppName, Many, One};
use super::spec::SpecFlags;
use crate::Client;
use crate::api::{Api, Failure, Route};
use crate::edit::{ATTEMPTS, Edit};
use crate::input::{self, Consent, Pair, Switch};

#[derive(Args)]
pub(crate) struct Create {
    /// NAME, or NAMESPACE/NAME
    #[arg(required_unless_present = "file")]
    app: Option<String>,
    /// A file of Applications, to which the other flags then apply; `-` is standard input
    #[arg(short, long)]
    file: Option<PathBuf>,
    /// The namespace of the Application, if not the server's own
    #[arg(short = 'N', long, value_name = "NAMESPACE")]
    app_namespace: Option<String>,
    /// Replace an application of the same name
    #[arg(long)]
    upsert: bool,
    /// A label for the Application
    #[arg(short, long, value_parser = input::pair, value_name = "KEY=VALUE")]
    label: Vec<Pair>,
    /// An annotation for the Application
    #[arg(long, value_parser = input::pair, value_name = "KEY=VALUE")]
    annotations: Vec<Pair>,
    /// Delete its objects with it, even when kubectl deletes it
    #[arg(long)]
    set_finalizer: bool,
    #[command(flatten)]
    spec: SpecFlags,
}

impl Create {
    pub(super) async fn run(self, Client { api, out }: &Client) -> Result<()> {
        let mut apps = match &self.file {
            Some(file) => input::objects(file, "Application")?,
            None => vec![json!({"spec": {"project": names::DEFAULT_PROJECT}})],
        };
        for app in &mut apps {
            let name = AppName::parse(self.app.as_deref().unwrap_or(app.name()), self.app_namespace.as_deref())?;
            ensure!(["", &name.name].contains(&app.name()), "the file declares {}, not {name}", app.name());
            app.put(&["metadata", "name"], Some(name.name));
            app.put(&["metadata", "namespace"], name.namespace);
            app.put_pairs(&["metadata", "labels"], &self.label);
            app.put_pairs(&["metadata", "annotations"], &self.annotations);
            if self.set_finalizer {
                let finalizer = names::RESOURCES_FINALIZER;
                app.put_item(&["metadata", "finalizers"], Some(finalizer.into()), |item| item == finalizer);
            }
            self.spec.apply(&mut app["spec"])?;
        }
        let mut created = Vec::new();
        for app in &apps {
            let route = Route::to(&["applications"]).with("upsert", [self.upsert]).with("validate", self.spec.validate);
            let kept = api.post(route, app).await.with_context(|| format!("cannot create {}", app.name()))?;
            input::warn_of_dropped_fields(app, &kept);
            out.progress(&format!("Saved the application {}.", AppName::of(&kept)).into())?;
            created.push(kept);
        }
        out.results(created)
    }
}

#[derive(Args)]
pub(crate) struct Set {
    #[command(flatten)]
    app: One,
    #[command(flatten)]
    spec: SpecFlags,
}

impl Set {
    pub(super) async fn run(self, Client { api, out }: &Client) -> Result<()> {
        let name = self.app.name()?;
        let read = async || anyhow::Ok(name.get(api, None).await?.whole["spec"].take());
        let mut attempt = 1;
        loop {
            let before = read().await?;
            let mut spec = before.clone();
            self.spec.apply(&mut spec)?;
            if spec == before {
                return out.done(&spec, &format!("The application {name} is unchanged."));
            }
            let error = match self.replace(api, &name, &before, &spec).await {
                Ok(saved) => return out.done(&saved, &format!("Changed the application {name}.")),
                Err(error) => error,
            };
            let is_overtaken = Failure::status(&error) == Some(StatusCode::CONFLICT)
                || read().await.is_ok_and(|latest| latest != before);
            if !is_overtaken || attempt == ATTEMPTS {
                return Err(error.context(format!("cannot change {name}")));
            }
            attempt += 1;
        }
    }

    /// Only a patch can insist that the spec is still `before`, and the server validates every patch.
    async fn replace(&self, api: &Api, name: &AppName, before: &Value, spec: &Value) -> Result<Value> {
        if self.spec.validate == Some(false) {
            return api.put(name.route(Some("spec")).with("validate", [false]), spec).await;
        }
        let steps = json!([
            {"op": "test", "path": "/spec", "value": before},
            {"op": "replace", "path": "/spec", "value": spec},
        ]);
        let request = json!({"appNamespace": name.namespace, "patchType": "json", "patch": steps.to_string()});
        Ok(api.patch(Route::to(&["applications", &name.name]), &request).await?["spec"].take())
    }
}

#[derive(Args)]
pub(crate) struct Delete {
    #[command(flatten)]
    apps: Many,
    /// With =false, leave its objects in the cluster
    #[arg(long, switch = "true")]
    cascade: Option<bool>,
    /// Whether each object goes after what it owns, or before
    #[arg(short, long, value_parser = ["foreground", "background"], value_name = "POLICY")]
    propagation_policy: Option<String>,
    /// Return only when it is gone
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    consent: Consent,
}

impl Delete {
    pub(super) async fn run(self, Client { api, out }: &Client) -> Result<()> {
        let names = self.apps.names(api).await?;
        // All are looked up first, so that a misspelt name deletes none.
        let mut apps = Vec::new();
        for name in &names {
            apps.push(name.get(api, None).await?);
        }
        let cascade = self.cascade != Some(false);
        let objects: usize = apps.iter().map(|app| app.typed.status.resources.len()).sum();
        let fate = if cascade { "and" } else { "but not" };
        self.consent.ask(&format!("Delete {}, {fate} {objects} objects in the cluster?", select::joined(&names)))?;
        for name in &names {
            let route = name.route(None).with("cascade", [cascade]).with("propagationPolicy", &self.propagation_policy);
            api.delete(route).await.with_context(|| format!("cannot delete {name}"))?;
            out.progress(&format!("Deleting {name}.").into())?;
        }
        let deadline = self.patience.deadline();
        for (name, app) in names.iter().zip(apps).filter(|_| self.wait || deadline.is_some()) {
            Follower::new(api, app, deadline).deleted().await?;
            out.progress(&format!("{name} is gone.").into())?;
        }
        out.results(names.iter().map(|name| json!({"name": name.to_string(), "cascade": cascade})).collect())
    }
}
