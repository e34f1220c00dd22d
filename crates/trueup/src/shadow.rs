//! `trueup shadow`: says where trueup and the running Argo CD disagree. It writes nothing.

use std::{
    cell::Cell,
    io::{self, Write},
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::Context;
use indicatif::ProgressBar;
use tokio::{
    signal::unix::{SignalKind, signal},
    task::JoinSet,
};
use trueup_advise::shadow::{Report, check_access, shadow};
use trueup_cluster::gate;
use trueup_engine::Engine;
use trueup_share::Share;
use trueup_store::Store;

use crate::{
    services,
    takeover::{Installation, Output},
};

/// Where standard error is no terminal.
const PROGRESS_EVERY: Duration = Duration::from_secs(10);

pub(crate) async fn run(options: Installation) -> anyhow::Result<ExitCode> {
    gate::close();
    let mut terminate = signal(SignalKind::terminate())?;
    // The copies of private repositories must go, however this ends.
    let report = tokio::select! {
        report = compare(&options) => report?,
        _ = terminate.recv() => anyhow::bail!("stopped"),
        _ = tokio::signal::ctrl_c() => anyhow::bail!("stopped"),
    };
    let text = match options.output {
        Output::Text => report.to_string(),
        Output::Json => serde_json::to_string_pretty(&report)? + "\n",
    };
    crate::stdout::print(&text)?;
    Ok(ExitCode::from(u8::from(!report.is_safe())))
}

async fn compare(options: &Installation) -> anyhow::Result<Report> {
    let cluster = options.connect().await?;
    check_access(&cluster, &options.namespace).await?;
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let scratch = tempfile::Builder::new().prefix("trueup-shadow").permissions(private).tempdir();
    let (scratch, mut tasks) = (scratch.context("cannot make a temporary directory")?, JoinSet::new());
    let store = Store::open(cluster, &options.namespace, services::environment(), Share::whole(), &mut tasks).await;
    let engine = Engine::idle(services::assemble(store, scratch.path(), options.kubeconfig.as_deref())?);
    let (bar, last_line) = (ProgressBar::no_length(), Cell::new(Instant::now()));
    let progress = |done: usize, all: usize| {
        bar.set_length(all as u64);
        bar.set_position(done as u64);
        if bar.is_hidden() && last_line.get().elapsed() >= PROGRESS_EVERY {
            last_line.set(Instant::now());
            let _ = writeln!(io::stderr(), "compared {done} of {all}");
        }
    };
    let report = shadow(&engine, progress).await;
    bar.finish_and_clear();
    Ok(report)
}
