//! `trueup install`: creates the CRDs, a default project, the settings and the controller's Deployment, or prints them.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;
use trueup_cluster::Cluster;
use trueup_model::StringMap;
use trueup_object::{ObjectExt, yaml};
use trueup_setup::install::{self, Deployment, Outcome};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Print the objects as YAML, and touch no cluster
    #[arg(long)]
    print: bool,
    /// By default $KUBECONFIG, then ~/.kube/config, then the Pod's service account
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Where Applications, projects and settings live
    #[arg(long, default_value = "argocd", value_parser = namespace)]
    namespace: String,
    /// The controller's image, built from the Dockerfile
    #[arg(long, default_value = concat!("localhost/trueup:", env!("CARGO_PKG_VERSION")), value_parser = image)]
    image: String,
    /// They share the apps, and take over those of one that is lost
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    replicas: u16,
    /// Give the controller rights in these namespaces alone. With no value, it can deploy only to other clusters
    #[arg(long, value_name = "NAMES", num_args = 0.., value_delimiter = ',', value_parser = namespace)]
    managed_namespaces: Option<Vec<String>>,
    /// Leave out the Deployment, its Services and its account, for a `trueup serve` outside the cluster
    #[arg(long, conflicts_with_all = ["image", "replicas", "managed_namespaces"])]
    no_deployment: bool,
}

fn image(name: &str) -> Result<String, &'static str> {
    let is_word = !name.is_empty() && name.chars().all(|c| c.is_ascii_graphic());
    if is_word { Ok(name.to_owned()) } else { Err("an image's name is one word, such as registry.example/trueup:1") }
}

pub(crate) fn namespace(name: &str) -> Result<String, &'static str> {
    let plain = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    if plain && (1..=63).contains(&name.len()) && name.trim_matches('-') == name {
        Ok(name.to_owned())
    } else {
        Err("a namespace's name has up to 63 lower-case letters and digits, with hyphens between them")
    }
}

pub(crate) async fn run(options: Options) -> anyhow::Result<()> {
    let mut objects = install::manifests(&options.namespace, StringMap::new());
    if !options.no_deployment {
        let Options { image, replicas, managed_namespaces, .. } = options;
        objects.extend(Deployment { image, replicas, managed_namespaces }.manifests(&options.namespace));
    }
    if options.print {
        let documents: Vec<String> = objects.iter().map(yaml::write).collect();
        return Ok(crate::stdout::print(&documents.join("---\n"))?);
    }
    let cluster = Cluster::from_kubeconfig(options.kubeconfig.as_deref()).await?;
    for object in &objects {
        let omission = install::reason_to_omit(&cluster, object).await;
        if let Some(reason) = omission.with_context(|| format!("cannot tell whether to create {}", object.name()))? {
            writeln!(io::stdout(), "{} {}: left out, as {reason}", object.kind(), object.name())?;
            continue;
        }
        let outcome = match install::ensure(&cluster, object).await? {
            Outcome::Created => "created",
            Outcome::LeftAlone => "already there, left alone",
        };
        writeln!(io::stdout(), "{} {}: {outcome}", object.kind(), object.name())?;
    }
    Ok(())
}
