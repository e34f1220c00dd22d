//! Config management plugins: our side of Argo CD's gRPC protocol, and the server that runs in a plugin's sidecar.

mod archive;
mod authority;
mod client;
mod config;
mod environment;
mod protocol;
mod server;
mod service;

use std::{
    fs,
    os::unix::fs::FileTypeExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

pub use server::{ServeError, ServeOptions, serve};
use trueup_model::Plugin;

use self::{archive::Archive, client::Client};
use crate::{
    Output,
    error::{Cause, Failure, Result},
    input::Tree,
    job::Job,
    lanes::Lane,
    manifests::{Collector, Origin},
    pipeline::Run,
    secrets::Secrets,
    variables::Environment,
};

const SOCKET_SUFFIX: &str = ".sock";

fn socket_of(directory: &Path, name: &str) -> PathBuf {
    directory.join(format!("{name}{SOCKET_SUFFIX}"))
}

/// The plugins' names in order, each with when it began to listen: one that restarts may have changed.
#[derive(Hash)]
pub(crate) struct Sockets(Vec<(String, Option<SystemTime>)>);

impl Sockets {
    pub(crate) fn list(directory: &Path) -> Self {
        let socket = |entry: fs::DirEntry| {
            let about = entry.metadata().ok().filter(|about| about.file_type().is_socket())?;
            Some((entry.file_name().to_str()?.strip_suffix(SOCKET_SUFFIX)?.to_owned(), about.modified().ok()))
        };
        let mut sockets: Vec<_> = fs::read_dir(directory).into_iter().flatten().flatten().filter_map(socket).collect();
        sockets.sort_by_cached_key(|(name, _)| format!("{name}{SOCKET_SUFFIX}"));
        Self(sockets)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }
}

pub(crate) struct Plan {
    /// Empty if any plugin that claims the directory will do.
    name: String,
    is_claimed: bool,
    environment: Environment,
}

impl Plan {
    /// `claimant` is the plugin that discovery has already found, if any.
    pub(crate) fn new(job: &Job, options: Option<&Plugin>, claimant: String) -> Result<Self> {
        job.content(&Tree::Own, "")?;
        job.note_outside();
        let is_claimed = !claimant.is_empty();
        let name = options.map_or(claimant, |options| options.name.clone());
        if !job.plugins().names().any(|listening| listening == name || name.is_empty()) {
            let listening: Vec<_> = job.plugins().names().collect();
            let problem = format!("could not find the plugin {name:?}; those listening are [{}]", listening.join(", "));
            return Err(Failure { message: problem, cause: Cause::Refused });
        }
        Ok(Self { name, is_claimed, environment: environment::of(job, options)? })
    }

    pub(crate) async fn run(self, run: &Run<'_>) -> Result<Output> {
        let Self { mut name, mut is_claimed, mut environment } = self;
        if name.is_empty() {
            let claimant = discover(run, &environment).await?;
            name =
                claimant.ok_or_else(|| Failure::content("could not find a plugin that claims the app's directory"))?;
            is_claimed = true;
        }
        let slot = run.lanes.enter(Lane::Fetching).await?;
        let mut client = Client::connect(&run.job, &name).await?;
        let configuration = client.configuration().await?;
        let archive = Archive::of(run).await?;
        if configuration.has_discovery && !is_claimed && !client.claims(&archive, &environment).await? {
            return Err(Failure::content(format_args!("plugin {name}: its discovery rule does not match the app")));
        }
        let (sources, url) = (&run.shared.sources, &run.job.source.repo_url);
        let wants_git = configuration.wants_git_credentials;
        let git = if wants_git { Some(sources.git_environment(url, run.project()).await?) } else { None };
        environment.extend(git.iter().flat_map(|git| git.variables()).cloned());
        // The server may be Argo CD's, which masks nothing.
        let texts = client.generate(&archive, &environment).await.map_err(|failure| Failure {
            message: Secrets::default().with(environment.clone()).with_git(git.as_ref()).mask(&failure.message),
            ..failure
        })?;
        drop(slot);
        run.parse(move |_| {
            let (mut collector, origin) = (Collector::default(), format!("the output of plugin {name}"));
            texts.iter().try_for_each(|text| collector.add_output(Origin::Generated(&origin), text.as_bytes()))?;
            Ok(collector.finish())
        })
        .await
    }
}

/// The first plugin that claims the app's directory.
///
/// One that cannot be reached is an error: to pass it over would render its apps as plain directories, and prune them.
pub(crate) async fn discover(run: &Run<'_>, environment: &Environment) -> Result<Option<String>> {
    let _slot = run.lanes.enter(Lane::Fetching).await?;
    let mut packed = None;
    for name in run.job.plugins().names() {
        let mut client = Client::connect(&run.job, name).await?;
        if !client.configuration().await?.has_discovery {
            continue;
        }
        let archive = match &packed {
            Some(archive) => archive,
            None => packed.insert(Archive::of(run).await?),
        };
        match client.claims(archive, environment).await {
            Ok(true) => return Ok(Some(name.to_owned())),
            Err(failure) if failure.cause == Cause::Unreachable => return Err(failure),
            // A `find` command such as grep fails to say no.
            Ok(false) | Err(_) => {}
        }
    }
    Ok(None)
}
