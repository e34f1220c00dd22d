//! The commands that talk to a server, over its REST API.
//!
//! Invariants:
//! - Everything is printed through `output`, which escapes control characters and outlives a closed pipe.
//! - A saved token is sent only to the server that it was saved for, and no redirect is followed.
//! - Objects are edited as JSON, so a field that this program does not know survives the edit.
//! - The exit code is 0 on success, 1 where a diff found differences and 2 on an error.

mod account;
mod api;
mod app;
mod appset;
mod cluster;
mod cluster_access;
mod compare;
mod drift;
mod edit;
mod input;
mod output;
mod preview;
mod project;
mod repository;
mod role;
mod session;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};

use api::Api;
use output::{Format, Out, Text};
use session::ConnectionFlags;

#[derive(Subcommand)]
pub enum Command {
    /// Log in to a server, and save the login for later commands
    Login(Box<Login>),
    /// End a saved login
    Logout(Box<Logout>),
    /// Look at, change and sync applications
    App(Box<App>),
    /// Manage ApplicationSets, and steer their rollouts
    Appset(Box<AppSet>),
    /// Show what merging a branch would change in the whole fleet; exits 1 if there is anything
    Diff(Box<Diff>),
    /// Manage projects, their roles and their tokens
    Proj(Box<Proj>),
    /// Manage repositories and their credentials
    Repo(Box<Repo>),
    /// Manage the clusters that applications deploy to
    Cluster(Box<Cluster>),
    /// Manage local accounts, passwords and tokens
    Account(Box<Account>),
    /// Print a script that completes commands in a shell
    Completion { shell: clap_complete::Shell },
}

#[derive(Args)]
struct Common {
    /// How to print the result
    #[arg(short, long, global = true, value_enum, default_value_t = Format::Wide, value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    connection: ConnectionFlags,
}

#[derive(Args)]
pub struct Login {
    #[command(flatten)]
    own: session::LoginFlags,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub struct Logout {
    #[command(flatten)]
    own: session::LogoutFlags,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub struct App {
    #[command(subcommand)]
    own: app::Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub struct AppSet {
    #[command(subcommand)]
    own: appset::Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub struct Diff {
    #[command(flatten)]
    own: preview::Flags,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub struct Proj {
    #[command(subcommand)]
    own: project::Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub struct Repo {
    #[command(subcommand)]
    own: repository::Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub struct Cluster {
    #[command(subcommand)]
    own: cluster::Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Args)]
pub struct Account {
    #[command(subcommand)]
    own: account::Command,
    #[command(flatten)]
    common: Common,
}

/// What a command works with.
struct Client {
    api: Api,
    out: Out,
}

impl Common {
    /// `special` is what the command can print beside text, JSON and YAML.
    fn out(&self, special: Option<Format>) -> Result<Out> {
        let is_general = matches!(self.output, Format::Wide | Format::Json | Format::Yaml);
        ensure!(is_general || special == Some(self.output), "this command has no such output: use wide, json or yaml");
        Ok(Out::new(self.output))
    }

    async fn client(self, special: Option<Format>) -> Result<Client> {
        let out = self.out(special)?;
        Ok(Client { api: session::connect(self.connection).await?, out })
    }
}

/// Runs the command and reports its error. `program` describes the whole command line, for completions.
pub fn run(command: Command, program: fn() -> clap::Command) -> ExitCode {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(dispatch(command, program)));
    outcome.unwrap_or_else(|error| {
        output::remark(&format!("trueup: {error:#}"));
        ExitCode::from(2)
    })
}

async fn dispatch(command: Command, program: fn() -> clap::Command) -> Result<ExitCode> {
    let names_if = |is_list: bool| is_list.then_some(Format::Name);
    match command {
        Command::Login(it) => session::login(&it.common.out(None)?, it.common.connection, it.own).await?,
        Command::Logout(it) => session::logout(&it.common.out(None)?, it.common.connection, it.own).await?,
        Command::App(it) => return app::run(&it.common.client(it.own.special_format()).await?, it.own).await,
        Command::Appset(it) => {
            let is_list = matches!(it.own, appset::Command::List(_) | appset::Command::Generate(_));
            return appset::run(&it.common.client(names_if(is_list)).await?, it.own).await;
        }
        Command::Diff(it) => return it.own.run(&it.common.client(Some(Format::Markdown)).await?).await,
        Command::Proj(it) => {
            let client = it.common.client(names_if(matches!(it.own, project::Command::List))).await?;
            project::run(&client, it.own).await?;
        }
        Command::Repo(it) => {
            let client = it.common.client(names_if(matches!(it.own, repository::Command::List))).await?;
            repository::run(&client, it.own).await?;
        }
        Command::Cluster(it) => {
            let client = it.common.client(names_if(matches!(it.own, cluster::Command::List))).await?;
            cluster::run(&client, it.own).await?;
        }
        Command::Account(it) => {
            let client = it.common.client(names_if(matches!(it.own, account::Command::List))).await?;
            account::run(&client, it.own).await?;
        }
        Command::Completion { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut program(), "trueup", &mut script);
            Out::new(Format::Wide).text(&Text::from(String::from_utf8(script)?))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
