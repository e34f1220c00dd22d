//! `trueup plugin-server`: serves one config management plugin from its sidecar.

use std::{path::PathBuf, time::Duration};

use tokio::signal::unix::{SignalKind, signal};
use trueup_model::{
    duration,
    settings::{DEFAULT_PLUGIN_SOCKETS, PLUGIN_SOCKETS_VARIABLE},
};
use trueup_render::plugin::{ServeOptions, serve};

use crate::logging;

#[derive(clap::Args)]
// The spellings that existing sidecars pass.
#[command(mut_arg("log_level", |flag| flag.alias("loglevel")), mut_arg("log_format", |flag| flag.alias("logformat")))]
pub(crate) struct Options {
    /// The directory that holds plugin.yaml
    #[arg(long, value_name = "DIR", default_value = "/home/argocd/cmp-server/config")]
    config_dir_path: PathBuf,
    /// Where to put the socket; shared with `trueup serve`
    #[arg(long, value_name = "DIR", env = PLUGIN_SOCKETS_VARIABLE, default_value = DEFAULT_PLUGIN_SOCKETS)]
    socket_dir: PathBuf,
    /// Where to unpack repositories
    #[arg(long, value_name = "DIR", env = "ARGOCD_CMP_WORKDIR", default_value_os_t = std::env::temp_dir())]
    work_dir: PathBuf,
    /// How long each of the plugin's commands may run
    #[arg(long, env = "ARGOCD_EXEC_TIMEOUT", default_value = "90s", value_parser = duration::parse)]
    exec_timeout: Duration,
    #[command(flatten)]
    logging: logging::Options,
}

pub(crate) async fn run(options: Options) -> anyhow::Result<()> {
    let Options { config_dir_path: config_dir, socket_dir, work_dir, exec_timeout: timeout, .. } = options;
    logging::start(&options.logging);
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        served = serve(ServeOptions { config_dir, socket_dir, work_dir, timeout }) => Ok(served?),
        _ = terminate.recv() => Ok(()),
        interrupted = tokio::signal::ctrl_c() => Ok(interrupted?),
    }
}
