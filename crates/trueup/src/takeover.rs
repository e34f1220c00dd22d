//! `trueup takeover` and `trueup handback`: scale Argo CD's controllers to zero, and back.

use std::{
    io::{self, Write},
    path::PathBuf,
    time::Duration,
};

use trueup_cluster::Cluster;
use trueup_model::duration;
use trueup_setup::takeover::{Scaled, hand_back, take_over};

/// The flags of the commands that go to an installation of Argo CD by way of its cluster.
#[derive(clap::Args)]
pub(crate) struct Installation {
    /// By default $KUBECONFIG, then ~/.kube/config, then the Pod's service account
    #[arg(long, value_name = "FILE")]
    pub(crate) kubeconfig: Option<PathBuf>,
    /// Where Argo CD is installed
    #[arg(long, short, default_value = "argocd", value_parser = crate::install::namespace)]
    pub(crate) namespace: String,
    #[arg(long, short, value_name = "FORMAT", default_value = "text")]
    pub(crate) output: Output,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Output {
    Text,
    Json,
}

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    installation: Installation,
    /// How long to wait for Argo CD's Pods to end
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration::parse)]
    timeout: Duration,
}

impl Installation {
    pub(crate) async fn connect(&self) -> anyhow::Result<Cluster> {
        Ok(Cluster::from_kubeconfig(self.kubeconfig.as_deref()).await?)
    }

    /// A closed pipe must not stop a switch halfway.
    fn tell(&self, step: Scaled, steps: &mut Vec<Scaled>) {
        let Scaled { kind, name, from, to } = &step;
        if self.output == Output::Text {
            let outcome = if from == to { format!("left at {to}") } else { format!("scaled from {from} to {to}") };
            let _ = writeln!(io::stdout(), "{kind} {name}: {outcome}");
        }
        steps.push(step);
    }

    fn conclude(&self, steps: &[Scaled], sentence: &str) -> anyhow::Result<()> {
        Ok(match self.output {
            Output::Text => writeln!(io::stdout(), "{sentence}"),
            Output::Json => writeln!(io::stdout(), "{:#}", serde_json::json!({"workloads": steps})),
        }?)
    }
}

pub(crate) async fn takeover(Options { installation: it, timeout }: Options) -> anyhow::Result<()> {
    let mut steps = Vec::new();
    take_over(&it.connect().await?, &it.namespace, timeout, |step| it.tell(step, &mut steps)).await?;
    it.conclude(&steps, "Argo CD's controllers have stopped. A `trueup serve` that was standing by now starts.")
}

pub(crate) async fn handback(it: Installation) -> anyhow::Result<()> {
    let mut steps = Vec::new();
    hand_back(&it.connect().await?, &it.namespace, |step| it.tell(step, &mut steps)).await?;
    it.conclude(&steps, "Argo CD's controllers are starting. `trueup serve` stands by while they have replicas.")
}
