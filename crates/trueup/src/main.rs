//! The `trueup` program: one small module per command.

mod demo;
mod health;
mod install;
mod logging;
mod plugin_server;
mod serve;
mod traces;
mod worker;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A GitOps controller for Kubernetes that replaces Argo CD.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Keep clusters equal to what their Applications declare
    Serve(serve::Options),
    /// Create the CRDs, a default project and the settings that a cluster lacks
    Install(install::Options),
    /// Try it on a throwaway cluster, with no Docker
    Demo(demo::Options),
    /// Say how the objects in a file are doing, with no cluster
    Health(health::Options),
    /// Serve a config management plugin from its sidecar
    PluginServer(plugin_server::Options),
    #[command(flatten)]
    Client(trueup_client::Command),
    #[command(name = worker::COMMAND, hide = true)]
    Worker,
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Serve(options) => block_on(serve::run(options)),
        Command::Install(options) => block_on(install::run(options)),
        Command::Demo(options) => block_on(demo::run(options)),
        Command::Health(options) => block_on(health::run(options)),
        Command::PluginServer(options) => block_on(plugin_server::run(options)),
        Command::Client(command) => return trueup_client::run(command, Cli::command),
        Command::Worker => worker::run(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("trueup: {error:#}");
            ExitCode::from(2)
        }
    }
}

fn block_on(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    // Walks over objects recurse, down to the depth that the parsers allow.
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(8 << 20).build()?;
    let outcome = runtime.block_on(command);
    runtime.shutdown_timeout(std::time::Duration::from_secs(2));
    outcome
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_flags_of_every_command_are_consistent() {
        <super::Cli as clap::CommandFactory>::command().debug_assert();
    }
}
