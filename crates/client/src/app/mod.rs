//! `trueup app`.

mod change;
mod diff;
mod follow;
mod logs;
mod progress;
mod resources;
mod select;
mod spec;
mod status;
mod sync;
mod wait;

use std::process::ExitCode;

use anyhow::Result;

use crate::Client;
use crate::output::Format;
use select::One;
pub(crate) use status::cluster_of;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List applications
    List(status::List),
    /// Show an application and its objects
    Get(status::Get),
    /// Create an application from flags or a file
    Create(Box<change::Create>),
    /// Change an application's source, destination or sync policy
    Set(Box<change::Set>),
    /// Show what a sync would change; exits 1 if there is anything
    Diff(diff::Diff),
    /// Make the cluster what the source declares, and show each wave as it goes
    Sync(Box<sync::Sync>),
    /// Compare with the source again, and return when that is done
    Refresh {
        #[command(flatten)]
        app: One,
        /// Render again too
        #[arg(long)]
        hard: bool,
    },
    /// Wait until applications are Synced, Healthy and idle, or as the flags say
    Wait(wait::Wait),
    /// List the syncs that can be rolled back to
    History(One),
    /// Sync to an earlier entry of the history
    Rollback(sync::Rollback),
    /// Print the logs of an application's Pods
    Logs(Box<logs::Logs>),
    /// Print the objects that the source declares, or those in the cluster
    Manifests(resources::Manifests),
    /// List an application's objects in the cluster
    Resources(resources::Resources),
    /// Stop the sync that is running
    TerminateOp(One),
    /// Delete applications, and their objects unless told not to
    Delete(change::Delete),
}

impl Command {
    pub(crate) fn special_format(&self) -> Option<Format> {
        match self {
            Self::List(_) => Some(Format::Name),
            Self::Get(_) | Self::Resources(_) => Some(Format::Tree),
            _ => None,
        }
    }
}

pub(crate) async fn run(client: &Client, command: Command) -> Result<ExitCode> {
    match command {
        Command::Diff(diff) => return diff.run(client).await,
        Command::List(list) => list.run(client).await,
        Command::Get(get) => get.run(client).await,
        Command::Create(create) => create.run(client).await,
        Command::Set(set) => set.run(client).await,
        Command::Sync(sync) => sync.run(client).await,
        Command::Refresh { app, hard } => status::refresh(client, &app.name()?, hard).await,
        Command::Wait(wait) => wait.run(client).await,
        Command::History(app) => status::history(client, &app.name()?).await,
        Command::Rollback(rollback) => rollback.run(client).await,
        Command::Logs(logs) => logs.run(client).await,
        Command::Manifests(manifests) => manifests.run(client).await,
        Command::Resources(resources) => resources.run(client).await,
        Command::TerminateOp(app) => sync::terminate(client, &app.name()?).await,
        Command::Delete(delete) => delete.run(client).await,
    }
    .map(|()| ExitCode::SUCCESS)
}
