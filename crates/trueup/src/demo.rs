//! `trueup demo`: a throwaway cluster with apps deployed to it.

use trueup_setup::demo::{self, OwnApp};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Deploy from this Git repository, a URL or a local path, in place of the sample apps
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
    /// The directory in that repository
    #[arg(long, value_name = "DIR", default_value = ".", requires = "repo")]
    path: String,
    /// Its branch, tag or commit
    #[arg(long, default_value = "HEAD", requires = "repo")]
    revision: String,
}

pub(crate) async fn run(Options { repo, path, revision }: Options) -> anyhow::Result<()> {
    Ok(demo::run(repo.map(|repo| OwnApp { repo, path, revision })).await?)
}
