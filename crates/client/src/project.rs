//! `trueup proj`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use reqwest::StatusCode;
use serde_json::{Value, json};
use trueup_object::ObjectExt;

use crate::api::{Failure, Route};
use crate::drift::{Subject, hold};
use crate::edit::{ATTEMPTS, Edit};
use crate::input::{self, Consent};
use crate::output::{Text, cell};
use crate::{Client, role};

const SOURCES: [&str; 2] = ["spec", "sourceRepos"];
const DESTINATIONS: [&str; 2] = ["spec", "destinations"];

#[derive(Subcommand)]
pub(crate) enum Command {
    /// List projects
    List,
    /// Show what a project permits
    Get { project: String },
    /// Create a project from flags or a file
    Create {
        #[arg(required_unless_present = "file", conflicts_with = "file")]
        project: Option<String>,
        /// A file of AppProjects; `-` is standard input
        #[arg(short, long)]
        file: Option<PathBuf>,
        /// Replace a project of the same name
        #[arg(long)]
        upsert: bool,
        #[command(flatten)]
        flags: SpecFlags,
    },
    /// Change a project; a list that is given replaces the old one
    Set {
        project: String,
        #[command(flatten)]
        flags: SpecFlags,
    },
    /// Delete a project that no application uses
    Delete {
        project: String,
        #[command(flatten)]
        consent: Consent,
    },
    /// Permit a repository, or a pattern of them
    AddSource { project: String, url: String },
    /// Take a repository off the permitted ones
    RemoveSource { project: String, url: String },
    /// Permit a cluster and namespace, or a pattern of them
    AddDestination(Destination),
    /// Take a cluster and namespace off the permitted ones
    RemoveDestination(Destination),
    /// Stop automated syncs, self-heal and pruning of its applications for a while
    Hold {
        project: String,
        #[command(flatten)]
        flags: hold::Hold,
    },
    /// Lift its hold; says what that undoes
    Resume {
        project: String,
        #[command(flatten)]
        flags: hold::Resume,
    },
    /// Manage a project's roles and their tokens
    #[command(subcommand)]
    Role(role::Command),
}

#[derive(Args)]
pub(crate) struct Destination {
    project: String,
    #[arg(value_name = "SERVER")]
    cluster: String,
    namespace: String,
    /// SERVER is the cluster's name, not its URL
    #[arg(long)]
    name: bool,
}

#[derive(Args)]
pub(crate) struct SpecFlags {
    /// What the project is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// A permitted repository
    #[arg(short, long, value_name = "URL")]
    src: Vec<String>,
    /// A permitted destination
    #[arg(short, long, value_name = "SERVER,NAMESPACE", value_parser = destination)]
    dest: Vec<Value>,
    /// Namespaces in which the project's Applications may live
    #[arg(long, value_delimiter = ',', value_name = "NAMESPACES")]
    source_namespaces: Vec<String>,
    /// A permitted cluster-wide kind
    #[arg(long, value_name = "GROUP/KIND", value_parser = group_kind)]
    allow_cluster_resource: Vec<Value>,
    /// A forbidden cluster-wide kind
    #[arg(long, value_name = "GROUP/KIND", value_parser = group_kind)]
    deny_cluster_resource: Vec<Value>,
    /// A permitted namespaced kind; with none given, all are
    #[arg(long, value_name = "GROUP/KIND", value_parser = group_kind)]
    allow_namespaced_resource: Vec<Value>,
    /// A forbidden namespaced kind
    #[arg(long, value_name = "GROUP/KIND", value_parser = group_kind)]
    deny_namespaced_resource: Vec<Value>,
}

fn destination(text: &str) -> Result<Value, &'static str> {
    let (server, namespace) = text.split_once(',').ok_or("write it as SERVER,NAMESPACE")?;
    Ok(json!({"server": server, "namespace": namespace}))
}

fn subject(name: String) -> Subject {
    Subject { command: "proj", segment: name.clone(), name, collection: "projects", qualifier: None }
}

fn group_kind(text: &str) -> Result<Value, &'static str> {
    let (group, kind) = text.split_once('/').ok_or("write it as GROUP/KIND, or /KIND for the core group")?;
    Ok(json!({"group": group, "kind": kind}))
}

impl SpecFlags {
    fn apply(&self, project: &mut Value) {
        project.put(&["spec", "description"], self.description.as_deref());
        for (key, list) in [
            ("sourceRepos", json!(self.src)),
            ("destinations", json!(self.dest)),
            ("sourceNamespaces", json!(self.source_namespaces)),
            ("clusterResourceWhitelist", json!(self.allow_cluster_resource)),
            ("clusterResourceBlacklist", json!(self.deny_cluster_resource)),
            ("namespaceResourceWhitelist", json!(self.allow_namespaced_resource)),
            ("namespaceResourceBlacklist", json!(self.deny_namespaced_resource)),
        ] {
            project.put(&["spec", key], Some(list).filter(|list| list.get(0).is_some()));
        }
    }
}

impl Destination {
    fn put(&self, project: &mut Value, is_wanted: bool) -> bool {
        let key = if self.name { "name" } else { "server" };
        let entry = is_wanted.then(|| json!({key: self.cluster, "namespace": self.namespace}));
        project.put_item(&DESTINATIONS, entry, |it| it[key] == self.cluster && it["namespace"] == self.namespace)
    }
}

pub(crate) async fn run(client: &Client, command: Command) -> Result<()> {
    let Client { api, out } = client;
    let removed = |found: bool| {
        ensure!(found, "the project has no such entry: `trueup proj get` shows those that it has");
        Ok(())
    };
    match command {
        Command::List => {
            let header = ["NAME", "SOURCES", "DESTINATIONS", "DESCRIPTION"];
            out.list(&api.items(Route::to(&["projects"])).await?, "You can see no project.", header, |it| {
                [it.name().to_owned(), cell(it, &SOURCES), destinations(it), cell(it, &["spec", "description"])]
            })
        }
        Command::Get { project } => {
            let project = api.get(Route::to(&["projects", &project])).await?;
            out.show(&project, |text| describe(text, &project))
        }
        Command::Create { project, file, upsert, flags } => {
            let named = || Ok(vec![json!({"metadata": {"name": project}, "spec": {}})]);
            let mut created = Vec::new();
            for mut project in file.map_or_else(named, |file| input::objects(&file, "AppProject"))? {
                flags.apply(&mut project);
                let kept = api.post(Route::to(&["projects"]), &json!({"project": project, "upsert": upsert})).await?;
                input::warn_of_dropped_fields(&project, &kept);
                out.progress(&format!("Saved the project {}.", kept.name()).into())?;
                created.push(kept);
            }
            out.results(created)
        }
        Command::Set { project, flags } => {
            edit(client, &project, |project| {
                flags.apply(project);
                Ok(())
            })
            .await
        }
        Command::Delete { project, consent } => {
            consent.ask(&format!("Delete the project {project}, with its roles and tokens?"))?;
            out.done(&api.delete(Route::to(&["projects", &project])).await?, &format!("Deleted the project {project}."))
        }
        Command::AddSource { project, url } => {
            edit(client, &project, |project| {
                project.put_item(&SOURCES, Some(json!(url)), |source| *source == url);
                Ok(())
            })
            .await
        }
        Command::RemoveSource { project, url } => {
            edit(client, &project, |project| removed(project.put_item(&SOURCES, None, |source| *source == url))).await
        }
        Command::AddDestination(to) => {
            edit(client, &to.project, |project| {
                to.put(project, true);
                Ok(())
            })
            .await
        }
        Command::RemoveDestination(to) => edit(client, &to.project, |project| removed(to.put(project, false))).await,
        Command::Hold { project, flags } => flags.run(client, &subject(project)).await,
        Command::Resume { project, flags } => flags.run(client, &subject(project)).await,
        Command::Role(command) => role::run(client, command).await,
    }
}

/// Starts again if someone else has changed the project meanwhile.
pub(crate) async fn edit(client: &Client, name: &str, change: impl Fn(&mut Value) -> Result<()>) -> Result<()> {
    let Client { api, out } = client;
    let mut attempt = 1;
    loop {
        let mut project = api.get(Route::to(&["projects", name])).await?;
        let before = project.clone();
        change(&mut project)?;
        if project == before {
            return out.done(&project, &format!("The project {name} is unchanged."));
        }
        match api.put(Route::to(&["projects", name]), &json!({"project": project})).await {
            Err(error) if attempt < ATTEMPTS && Failure::status(&error) == Some(StatusCode::CONFLICT) => attempt += 1,
            outcome => return out.done(&outcome?, &format!("Changed the project {name}.")),
        }
    }
}

fn listed(project: &Value, key: &str, item: impl Fn(&Value) -> String) -> String {
    project.list_at(&["spec", key]).iter().map(item).collect::<Vec<_>>().join(", ")
}

fn destinations(project: &Value) -> String {
    listed(project, "destinations", |it| format!("{} ({})", crate::app::cluster_of(it), it.text_at(&["namespace"])))
}

fn describe(text: &mut Text, project: &Value) {
    let kinds = |key| listed(project, key, |it| format!("{}/{}", it.text_at(&["group"]), it.kind()));
    text.fields([
        ("Name", project.name().to_owned()),
        ("Description", cell(project, &["spec", "description"])),
        ("Sources", cell(project, &SOURCES)),
        ("Destinations", destinations(project)),
        ("Source namespaces", cell(project, &["spec", "sourceNamespaces"])),
        ("Allowed cluster kinds", kinds("clusterResourceWhitelist")),
        ("Denied cluster kinds", kinds("clusterResourceBlacklist")),
        ("Allowed namespaced kinds", kinds("namespaceResourceWhitelist")),
        ("Denied namespaced kinds", kinds("namespaceResourceBlacklist")),
        ("Signature keys", listed(project, "signatureKeys", |it| cell(it, &["keyID"]))),
        ("Roles", listed(project, "roles", |it| cell(it, &["name"]))),
    ]);
    let keys = ["kind", "schedule", "duration", "applications", "namespaces", "clusters"];
    let windows = project.list_at(&["spec", "syncWindows"]).iter().map(|window| keys.map(|key| cell(window, &[key])));
    text.table(["WINDOW", "SCHEDULE", "DURATION", "APPLICATIONS", "NAMESPACES", "CLUSTERS"], windows);
}
