//! `trueup repo`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use crate::Client;
use crate::api::Route;
use crate::edit::Edit;
use crate::input::{self, Consent};
use crate::output::cell;

const HEADER: [&str; 6] = ["URL", "TYPE", "NAME", "PROJECT", "STATUS", "MESSAGE"];

#[derive(Subcommand)]
pub(crate) enum Command {
    /// List repositories, and whether each can be reached
    List,
    /// Show one repository
    Get(Which),
    /// Check that a repository can be reached, and save it
    Add(Box<New>),
    /// Forget a repository and its credentials
    Rm {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(Args)]
pub(crate) struct Which {
    url: String,
    /// The project that it belongs to, if not to all
    #[arg(long)]
    project: Option<String>,
}

#[derive(Args)]
pub(crate) struct New {
    #[command(flatten)]
    which: Which,
    /// What it holds
    #[arg(long = "type", default_value = "git", value_parser = ["git", "helm", "oci"], value_name = "TYPE")]
    kind: String,
    /// A short name, which a Helm repository needs
    #[arg(long, required_if_eq("kind", "helm"))]
    name: Option<String>,
    /// For HTTPS
    #[arg(long)]
    username: Option<String>,
    /// Asked for, or read from standard input, if there is only a --username
    #[arg(long)]
    password: Option<String>,
    /// For hosts that take a token in place of a password
    #[arg(long, value_name = "TOKEN")]
    bearer_token: Option<String>,
    /// For SSH
    #[arg(long, value_name = "FILE")]
    ssh_private_key_path: Option<PathBuf>,
    /// A certificate to present to the host
    #[arg(long, value_name = "FILE", requires = "tls_client_cert_key_path")]
    tls_client_cert_path: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE", requires = "tls_client_cert_path")]
    tls_client_cert_key_path: Option<PathBuf>,
    /// Log in as this GitHub App
    #[arg(long, value_name = "ID", requires = "github_app_private_key_path")]
    github_app_id: Option<i64>,
    /// The App's installation
    #[arg(long, value_name = "ID")]
    github_app_installation_id: Option<i64>,
    /// The App's private key
    #[arg(long, value_name = "FILE")]
    github_app_private_key_path: Option<PathBuf>,
    /// The API of a GitHub Enterprise server
    #[arg(long, value_name = "URL")]
    github_app_enterprise_base_url: Option<String>,
    /// Reach it through this proxy
    #[arg(long, value_name = "URL")]
    proxy: Option<String>,
    /// Hosts to reach without the proxy
    #[arg(long, value_name = "HOSTS")]
    no_proxy: Option<String>,
    /// Do not check the host's certificate or SSH key
    #[arg(long)]
    insecure_skip_server_verification: bool,
    /// Reach an OCI registry without TLS
    #[arg(long)]
    insecure_oci_force_http: bool,
    /// Fetch Git LFS files
    #[arg(long)]
    enable_lfs: bool,
    /// The Helm repository is an OCI registry
    #[arg(long)]
    enable_oci: bool,
    /// Replace a repository of the same URL
    #[arg(long)]
    upsert: bool,
}

impl Which {
    fn route(&self) -> Route {
        Route::to(&["repositories", &self.url]).with("appProject", &self.project)
    }
}

impl New {
    fn repository(self) -> Result<Value> {
        let password = match (&self.username, self.password) {
            (Some(_), None) => Some(input::secret(None, "Password:")?),
            (_, given) => given,
        };
        let mut repository = json!({
            "repo": self.which.url, "project": self.which.project, "type": self.kind, "name": self.name,
            "username": self.username, "password": password, "bearerToken": self.bearer_token,
            "githubAppID": self.github_app_id, "githubAppInstallationID": self.github_app_installation_id,
            "githubAppEnterpriseBaseUrl": self.github_app_enterprise_base_url,
            "proxy": self.proxy, "noProxy": self.no_proxy, "enableLfs": self.enable_lfs, "enableOCI": self.enable_oci,
            "insecure": self.insecure_skip_server_verification, "insecureOCIForceHttp": self.insecure_oci_force_http,
        });
        for (key, path) in [
            ("sshPrivateKey", self.ssh_private_key_path),
            ("tlsClientCertData", self.tls_client_cert_path),
            ("tlsClientCertKey", self.tls_client_cert_key_path),
            ("githubAppPrivateKey", self.github_app_private_key_path),
        ] {
            repository.put(&[key], path.as_deref().map(input::file).transpose()?);
        }
        Ok(repository)
    }
}

pub(crate) async fn run(Client { api, out }: &Client, command: Command) -> Result<()> {
    let all = Route::to(&["repositories"]);
    match command {
        Command::List => {
            out.list(&api.items(all).await?, "No repositories. `trueup repo add URL` adds one.", HEADER, row)
        }
        Command::Get(which) => {
            let repository = api.get(which.route()).await?;
            out.show(&repository, |text| text.table(HEADER, [row(&repository)]))
        }
        Command::Add(new) => {
            let saved = api.post(all.with("upsert", [new.upsert]), &new.repository()?).await?;
            out.done(&saved, &format!("Saved the repository {}.", cell(&saved, &["repo"])))
        }
        Command::Rm { which, consent } => {
            consent.ask(&format!("Forget {} and its credentials?", which.url))?;
            out.done(&api.delete(which.route()).await?, &format!("Removed the repository {}.", which.url))
        }
    }
}

fn row(repository: &Value) -> [String; 6] {
    let [url, kind, name, project] = ["repo", "type", "name", "project"].map(|key| cell(repository, &[key]));
    let [status, message] = ["status", "message"].map(|key| cell(repository, &["connectionState", key]));
    [url, kind, name, project, status, message]
}
