//! `trueup render`: what Applications and ApplicationSets yield from a working tree, with no cluster and no server.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, ensure};
use serde_json::Value;
use trueup_advise::local::{Local, WorkingTree};
use trueup_object::yaml;
use trueup_render::{Capabilities, Renderer};
use trueup_source::Sources;

use crate::health::{read_objects, read_settings};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Applications or ApplicationSets, as YAML or JSON; `-` is standard input
    file: PathBuf,
    /// The working tree, which stands for the repository at every revision
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo_root: PathBuf,
    /// The repository that the tree is a checkout of [default: its remotes, or the only one that FILE names]
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
    /// Also print what the resulting Applications and ApplicationSets yield, to any depth
    #[arg(short = 'R', long)]
    recursive: bool,
    /// A file with the argocd-cm ConfigMap, for settings such as kustomize.buildOptions
    #[arg(long, value_name = "FILE")]
    argocd_cm: Option<PathBuf>,
    /// The Kubernetes version that charts are told [default: Helm's]
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,
    /// The API versions that charts are told, such as monitoring.coreos.com/v1
    #[arg(long, value_name = "VERSIONS", value_delimiter = ',')]
    api_versions: Vec<String>,
    /// The server's namespace, and that of Applications that name none
    #[arg(long, short, default_value = "argocd")]
    namespace: String,
    #[arg(short, long, value_enum, default_value_t = Output::Yaml)]
    output: Output,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Yaml,
    /// One list
    Json,
}

pub(crate) async fn run(options: Options) -> anyhow::Result<()> {
    let Options { file, repo_root, repo, recursive, argocd_cm, kube_version, api_versions, namespace, output } =
        options;
    ensure!(repo_root.is_dir(), "--repo-root: {} is not a directory", repo_root.display());
    let declarations = read_objects(&file)?;
    let scratch = tempfile::tempdir().context("cannot make a temporary directory")?;
    let sources = Sources::new(scratch.path());
    let local = Local {
        settings: Arc::new(argocd_cm.as_deref().map(read_settings).transpose()?.unwrap_or_default()),
        tree: WorkingTree::read(&repo_root).await.with_context(|| repo_root.display().to_string())?,
        renderer: Renderer::new(sources.clone(), crate::worker::scripts()?, &scratch.path().join("render"))?,
        capabilities: Arc::new(Capabilities::new(&kube_version.unwrap_or_default(), api_versions)),
        repo,
        sources,
        namespace,
        recursive,
    };
    let found = local.render(declarations).await.with_context(|| file.display().to_string())?;
    let text: String = match output {
        Output::Yaml => found.objects.iter().map(|object| ["---\n", &yaml::write(object)].concat()).collect(),
        Output::Json => format!("{:#}\n", Value::from(found.objects)),
    };
    found.warnings.iter().for_each(|warning| eprintln!("trueup: warning: {warning}"));
    crate::stdout::print(&text).context("cannot write the result")?;
    ensure!(found.errors.is_empty(), found.errors.join("\ntrueup: "));
    Ok(())
}
