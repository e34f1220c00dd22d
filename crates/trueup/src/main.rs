//! The `trueup` program: one small module per command.

mod data_dir;
mod demo;
mod health;
mod install;
mod logging;
mod memory;
mod plugin_server;
mod render;
mod serve;
mod services;
mod shadow;
mod standby;
mod stdout;
mod takeover;
mod traces;
mod worker;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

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
    /// Create the CRDs, the settings and the controller's Deployment, where a cluster lacks them
    Install(install::Options),
    /// Say what trueup would do differently from the running Argo CD, with read access alone
    Shadow(takeover::Installation),
    /// Stop Argo CD's controllers, so that trueup starts
    Takeover(takeover::Options),
    /// Start Argo CD's controllers again, so that trueup stands by
    Handback(takeover::Installation),
    /// Try it on a throwaway cluster, with no Docker
    Demo(demo::Options),
    /// Say how the objects in a file are doing, with no cluster
    Health(health::Options),
    /// Print what Applications and ApplicationSets yield from a working tree, with no cluster
    Render(render::Options),
    /// Serve a config management plugin from its sidecar
    PluginServer(plugin_server::Options),
    #[command(flatten)]
    Client(trueup_client::Command),
    #[command(name = worker::COMMAND, hide = true)]
    Worker,
}

fn main() -> ExitCode {
    memory::pack_tightly();
    let outcome = match Cli::parse().command {
        Command::Serve(options) => block_on(serve::run(options)).and_then(standby::Ending::carry_out),
        Command::Shadow(options) => match block_on(shadow::run(options)) {
            Ok(code) => return code,
            Err(error) => Err(error),
        },
        Command::Takeover(options) => block_on(takeover::takeover(options)),
        Command::Handback(options) => block_on(takeover::handback(options)),
        Command::Install(options) => block_on(install::run(options)),
        Command::Demo(options) => block_on(demo::run(options)),
        Command::Health(options) => block_on(health::run(options)),
        Command::Render(options) => block_on(render::run(options)),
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

fn block_on<T>(command: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    // Walks over objects recurse, down to the depth that the parsers allow.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_stack_size(8 << 20)
        .on_thread_park(memory::release)
        .build()?;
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
