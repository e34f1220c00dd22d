//! `trueup install`: creates the CRDs, a default project and the settings, or prints them.

use std::io::{self, Write};
use std::path::PathBuf;

use trueup_cluster::Cluster;
use trueup_model::StringMap;
use trueup_object::{ObjectExt, yaml};
use trueup_setup::install::{self, Outcome};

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
}

fn namespace(name: &str) -> Result<String, &'static str> {
    let plain = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    if plain && (1..=63).contains(&name.len()) && name.trim_matches('-') == name {
        Ok(name.to_owned())
    } else {
        Err("a namespace's name has up to 63 lower-case letters and digits, with hyphens between them")
    }
}

pub(crate) async fn run(options: Options) -> anyhow::Result<()> {
    let objects = install::manifests(&options.namespace, StringMap::new());
    if options.print {
        let documents: Vec<String> = objects.iter().map(yaml::write).collect();
        return match io::stdout().write_all(documents.join("---\n").as_bytes()) {
            // A reader such as `head` has seen enough.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => Ok(written?),
        };
    }
    let cluster = Cluster::from_kubeconfig(options.kubeconfig.as_deref()).await?;
    for object in &objects {
        let outcome = match install::ensure(&cluster, object).await? {
            Outcome::Created => "created",
            Outcome::LeftAlone => "already there, left alone",
        };
        writeln!(io::stdout(), "{} {}: {outcome}", object.kind(), object.name())?;
    }
    Ok(())
}
