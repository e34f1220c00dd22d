//! `trueup cluster`.

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use serde_json::{Value, json};
use trueup_model::own::Hold;

use crate::Client;
use crate::api::Route;
use crate::cluster_access::Access;
use crate::drift::{Subject, hold};
use crate::edit::Edit;
use crate::input::{self, Consent, Pair};
use crate::output::{cell, remark};

const HEADER: [&str; 7] = ["SERVER", "NAME", "PROJECT", "VERSION", "APPS", "STATUS", "MESSAGE"];

#[derive(Subcommand)]
pub(crate) enum Command {
    /// List clusters, and whether each can be reached
    List,
    /// Show one cluster
    Get(Which),
    /// Make a ServiceAccount in the cluster of a kubeconfig's context, and register the cluster; needs kubectl
    Add {
        #[command(flatten)]
        access: Access,
        #[command(flatten)]
        details: Details,
        /// The only project that may use it
        #[arg(long)]
        project: Option<String>,
        /// Replace a cluster of the same URL
        #[arg(long)]
        upsert: bool,
        #[command(flatten)]
        consent: Consent,
    },
    /// Rename a cluster, or replace its namespaces, labels or annotations
    Set {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        details: Details,
    },
    /// Stop automated syncs, self-heal and pruning on a cluster for a while
    Pause {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        flags: hold::Hold,
    },
    /// End a pause; says what that undoes
    Resume {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        flags: hold::Resume,
    },
    /// Forget a cluster; nothing in it is deleted
    Rm {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(Args)]
pub(crate) struct Which {
    /// Its name or URL
    cluster: String,
}

#[derive(Args)]
pub(crate) struct Details {
    /// What to call it
    #[arg(long)]
    name: Option<String>,
    /// Manage only this namespace; '*' is all of them
    #[arg(long)]
    namespace: Vec<String>,
    /// A label
    #[arg(long, value_parser = input::pair, value_name = "KEY=VALUE")]
    label: Vec<Pair>,
    /// An annotation
    #[arg(long, value_parser = input::pair, value_name = "KEY=VALUE")]
    annotation: Vec<Pair>,
}

impl Which {
    fn route(&self) -> Route {
        Route::to(&["clusters", &self.cluster]).with("id.type", (!self.cluster.contains("://")).then_some("name"))
    }

    fn subject(self) -> Subject {
        let qualifier = (!self.cluster.contains("://")).then(|| ("id", json!({"type": "name"})));
        Subject {
            command: "cluster",
            name: self.cluster.clone(),
            collection: "clusters",
            segment: self.cluster,
            qualifier,
        }
    }
}

impl Details {
    /// Empty for all.
    fn namespaces(&self) -> &[String] {
        if self.namespace.iter().any(|namespace| namespace == "*") { &[] } else { &self.namespace }
    }

    fn apply(&self, cluster: &mut Value) {
        cluster.put(&["name"], self.name.as_deref());
        cluster.put(&["namespaces"], (!self.namespace.is_empty()).then(|| self.namespaces()));
        cluster.put_pairs(&["labels"], &self.label);
        cluster.put_pairs(&["annotations"], &self.annotation);
    }
}

pub(crate) async fn run(client @ Client { api, out }: &Client, command: Command) -> Result<()> {
    let all = Route::to(&["clusters"]);
    match command {
        Command::List => out.list(&api.items(all).await?, "You can see no cluster.", HEADER, row),
        Command::Get(which) => {
            let cluster = api.get(which.route()).await?;
            out.show(&cluster, |text| {
                text.table(HEADER, [row(&cluster)]);
                let more = [("Namespaces", "namespaces"), ("Labels", "labels"), ("Annotations", "annotations")];
                text.fields(more.map(|(label, key)| (label, cell(&cluster, &[key]))));
            })
        }
        Command::Add { access, details, project, upsert, consent } => {
            // So that a lapsed login is found before anything is made in the cluster.
            api.get(all.clone()).await?;
            let mut cluster = access.grant(details.namespaces(), &consent).await?;
            details.apply(&mut cluster);
            cluster.put(&["project"], project);
            let saved = api.post(all.with("upsert", [upsert]), &cluster).await?;
            out.done(
                &saved,
                &format!("Added the cluster {} at {}.", cell(&saved, &["name"]), cell(&saved, &["server"])),
            )
        }
        Command::Set { which, details } => {
            let mut change = json!({});
            details.apply(&mut change);
            let fields: Vec<_> = change.as_object().into_iter().flat_map(|change| change.keys()).collect();
            ensure!(!fields.is_empty(), "nothing to set: give --name, --namespace, --label or --annotation");
            let saved = api.put(which.route().with("updatedFields", fields), &change).await?;
            out.done(&saved, &format!("Changed the cluster {}.", which.cluster))
        }
        Command::Pause { which, flags } => flags.run(client, &which.subject()).await,
        Command::Resume { which, flags } => flags.run(client, &which.subject()).await,
        Command::Rm { which, consent } => {
            consent.ask(&format!("Forget the cluster {}? Its applications will stop syncing.", which.cluster))?;
            out.done(&api.delete(which.route()).await?, &format!("Removed the cluster {}.", which.cluster))?;
            remark("A ServiceAccount that was made for it is still there, with its rights.");
            Ok(())
        }
    }
}

fn row(cluster: &Value) -> [String; 7] {
    let [server, name, project] = ["server", "name", "project"].map(|key| cell(cluster, &[key]));
    let [version, apps] = ["serverVersion", "applicationsCount"].map(|key| cell(cluster, &["info", key]));
    let [status, message] = ["status", "message"].map(|key| cell(cluster, &["info", "connectionState", key]));
    let pause = Hold::read(|name| cluster["annotations"][name].as_str()).filter(|it| it.is_on(jiff::Timestamp::now()));
    let message = pause.map_or(message.clone(), |pause| format!("Paused {pause} {message}"));
    [server, name, project, version, apps, status, message]
}
