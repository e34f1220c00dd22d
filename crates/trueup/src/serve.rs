//! `trueup serve`: wires the controller together and runs it until it is told to stop.

#[derive(clap::Args)]
pub(crate) struct Options {}

pub(crate) async fn run(_: Options) -> anyhow::Result<()> {
    anyhow::bail!("this build has no controller")
}
