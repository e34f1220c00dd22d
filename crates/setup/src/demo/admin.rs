//! Logs in as admin, into a file of the demo's own, so that the reader's saved logins stay as they are.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::time::{Instant, sleep};
use trueup_cluster::Cluster;
use trueup_model::names;
use trueup_object::json;

use super::children::Children;
use super::{DemoError, NAMESPACE};

/// Each of these would win over the saved login.
pub(super) const OVERRIDES: [&str; 3] = ["ARGOCD_SERVER", "ARGOCD_AUTH_TOKEN", "ARGOCD_OPTS"];
const READY_WITHIN: Duration = Duration::from_secs(60);
const ASK_EVERY: Duration = Duration::from_millis(200);

pub(super) struct Admin {
    pub(super) program: PathBuf,
    pub(super) server: String,
    pub(super) password: String,
    /// The file that holds the login.
    pub(super) config: PathBuf,
}

/// Keeps trying while the server starts.
pub(super) fn log_in<'a>(
    children: &Children,
    cluster: &'a Cluster,
    program: PathBuf,
    server: String,
) -> impl Future<Output = Result<Admin, DemoError>> + use<'a> {
    let config = children.home().join("login");
    let mut login = children.command(&program);
    login.args(["login", &server, "--username", "admin", "--config"]).arg(&config);
    login.env("NO_PROXY", "127.0.0.1").stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
    for variable in OVERRIDES {
        login.env_remove(variable);
    }
    async move {
        let deadline = Instant::now() + READY_WITHIN;
        loop {
            match attempt(cluster, &mut login).await {
                Ok(password) => return Ok(Admin { program, server, password, config }),
                Err(_) if Instant::now() < deadline => sleep(ASK_EVERY).await,
                Err(cause) => return Err(DemoError::Login(cause.to_string())),
            }
        }
    }
}

/// Returns the password that worked.
async fn attempt(cluster: &Cluster, login: &mut Command) -> Result<String, Box<dyn std::error::Error + Send + Sync>> {
    let path = format!("/api/v1/namespaces/{NAMESPACE}/secrets/{}", names::FIRST_PASSWORD_SECRET);
    let secret: Value = json::parse(&cluster.get_path(&path).await?)?;
    let password = String::from_utf8(BASE64_STANDARD.decode(secret["data"]["password"].as_str().unwrap_or_default())?)?;
    let mut child = login.spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        stdin.write_all(password.as_bytes()).await?;
    }
    let done = child.wait_with_output().await?;
    if done.status.success() { Ok(password) } else { Err(String::from_utf8_lossy(&done.stderr).trim().into()) }
}
