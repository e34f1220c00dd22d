//! A throwaway cluster with trueup deploying to it.

mod admin;
mod apps;
mod board;
mod children;
mod control_plane;
mod credentials;
mod kubelet;
mod programs;
mod sample;
mod tour;

use std::convert::Infallible;
use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::ExitStatus;

use serde_json::Value;
use tokio::signal::unix::{SignalKind, signal};
use trueup_cluster::ApiError;
use trueup_model::StringMap;
use url::Url;

use crate::install::{self, InstallError};
use children::Children;
use control_plane::{ControlPlane, free_port};
use tour::Tour;

const NAMESPACE: &str = "argocd";
const CONTROLLER: &str = "trueup";

/// A directory of the user's own to deploy.
pub struct OwnApp {
    /// A Git URL, or the path of a local repository.
    pub repo: String,
    pub path: String,
    pub revision: String,
}

#[derive(Debug, thiserror::Error)]
pub enum DemoError {
    #[error("cannot {step}")]
    Io { step: String, source: io::Error },
    #[error("missing programs need a cache directory: set XDG_CACHE_HOME to an absolute path with no colon in it")]
    NoCache,
    #[error(
        "cannot install {programs}: {cause}\n\
        Installing takes Python 3.10 or later, with its venv module, and a way to PyPI and conda-forge. \
        Programs that are on PATH are used as they are."
    )]
    Programs { programs: String, cause: String },
    #[error("cannot generate the control plane's keys")]
    Keys,
    #[error("{program} ended ({status}), saying:\n{output}")]
    Ended { program: &'static str, status: ExitStatus, output: String },
    #[error("kube-apiserver did not become ready")]
    NotReady(#[source] ApiError),
    #[error("cannot log in as admin: {0}")]
    Login(String),
    #[error(transparent)]
    Install(#[from] InstallError),
}

impl DemoError {
    fn io(step: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { step: step.into(), source }
    }
}

/// Runs until SIGINT, SIGTERM or SIGHUP, or until one of its servers ends.
pub async fn run(own: Option<OwnApp>) -> Result<(), DemoError> {
    let listen = |kind| signal(kind).map_err(DemoError::io("listen for signals"));
    let mut interrupt = listen(SignalKind::interrupt())?;
    let mut terminate = listen(SignalKind::terminate())?;
    let mut hangup = listen(SignalKind::hangup())?;

    let home = tempfile::Builder::new().prefix("trueup-demo-").permissions(Permissions::from_mode(0o700)).tempdir();
    let home = home.map_err(DemoError::io("make a temporary directory"))?;
    let mut children = Children::new(home.path())?;
    let outcome = tokio::select! {
        Err(error) = deploy(&mut children, own) => Err(error),
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
        _ = hangup.recv() => Ok(()),
    };
    children.stop(CONTROLLER).await;
    let removed = home.close().map_err(DemoError::io("remove the demo's directory"));
    outcome.and(removed).inspect(|()| say("\nStopped, and the cluster is removed."))
}

async fn deploy(children: &mut Children, own: Option<OwnApp>) -> Result<Infallible, DemoError> {
    let programs = programs::provide(children).await?;
    say("Starting etcd, kube-apiserver and kube-controller-manager on loopback.");
    say("There is no kubelet: no container runs, and the demo marks each Pod ready.");
    let ControlPlane { cluster, kubeconfig } = control_plane::start(children).await?;

    let (applications, sample, poll) = match own {
        Some(own) => (vec![own_application(&own)], None, "10s"),
        None => {
            let repository = children.home().join("repo");
            sample::create(children, &repository).await?;
            say(&format!("Made a Git repository with a plain, a Kustomize and a Helm app: {}", repository.display()));
            let url = file_url(&repository).unwrap_or_default();
            let applications = sample::APPS.map(|(name, path)| apps::application(name, &url, path, "main"));
            (applications.into(), Some(repository), "2s")
        }
    };
    let settings = [("timeout.reconciliation", poll), ("timeout.reconciliation.jitter", "0s")];
    let settings = StringMap::from(settings.map(|(key, value)| (key.to_owned(), value.to_owned())));
    for object in install::manifests(NAMESPACE, settings).iter().chain(&applications) {
        children.supervise(async { Ok(install::ensure(&cluster, object).await?) }).await?;
    }
    let program = std::env::current_exe().map_err(DemoError::io("find this program's file"))?;
    let server = start_controller(children, &program, &kubeconfig)?;
    say(&format!("Started `trueup serve`. It looks for new commits every {poll}.\n"));

    let login = admin::log_in(children, &cluster, program, server);
    let admin = children.supervise(login).await?;
    let tour = Tour { admin, kubeconfig, programs, log: children.log(CONTROLLER), sample };
    let forever =
        async { Ok(tokio::join!(kubelet::run(&cluster), board::show(&cluster, applications.len(), &tour)).0) };
    children.supervise(forever).await
}

fn own_application(own: &OwnApp) -> Value {
    let url = file_url(Path::new(&own.repo)).unwrap_or_else(|| own.repo.clone());
    apps::application(&apps::name_for(&url, &own.path), &url, &own.path, &own.revision)
}

/// None unless the path exists.
fn file_url(path: &Path) -> Option<String> {
    Some(Url::from_file_path(path.canonicalize().ok()?).ok()?.into())
}

/// Returns the URL of its API.
fn start_controller(children: &mut Children, program: &Path, kubeconfig: &Path) -> Result<String, DemoError> {
    let mut serve = children.command(program);
    serve.args(["serve", "--namespace", NAMESPACE, "--insecure", "--kubeconfig"]).arg(kubeconfig);
    serve.arg("--data-dir").arg(children.home().join("data"));
    let [api, metrics] = [free_port()?, free_port()?].map(|port| format!("127.0.0.1:{port}"));
    serve.args(["--listen", &api, "--metrics-listen", &metrics]);
    children.start(CONTROLLER, &mut serve)?;
    Ok(format!("http://{api}"))
}

/// Not `println!`, which panics once the terminal has hung up.
fn say(text: &str) {
    let _ = writeln!(io::stdout(), "{text}");
}
