//! Which server a command talks to, and as whom.

mod config;
mod flags;
mod sso;

use anyhow::{Context, Result, bail};
use clap::Args;
use reqwest::StatusCode;
use serde_json::{Value, json};
use trueup_object::ObjectExt;

use crate::api::{Api, Failure, Route};
use crate::input;
use crate::output::{Out, cell, remark};
use config::{Config, Tokens};
pub(crate) use flags::ConnectionFlags;

const NO_SERVER: &str = "no server is known: run `trueup login SERVER`, or give --server or ARGOCD_SERVER";

#[derive(Args)]
pub(crate) struct LoginFlags {
    /// HOST[:PORT], or a URL
    #[arg(value_name = "SERVER")]
    address: Option<String>,
    /// What to call the saved context [default: SERVER]
    #[arg(long)]
    name: Option<String>,
    /// The local account; asked for if left out
    #[arg(long, conflicts_with = "sso")]
    username: Option<String>,
    /// Asked for, or read from standard input, if left out
    #[arg(long, conflicts_with = "sso")]
    password: Option<String>,
    /// Log in through the server's OpenID Connect provider, in a browser
    #[arg(long)]
    sso: bool,
    #[command(flatten)]
    browser: sso::BrowserFlags,
}

#[derive(Args)]
pub(crate) struct LogoutFlags {
    /// [default: the current one]
    context: Option<String>,
}

pub(crate) async fn connect(flags: ConnectionFlags) -> Result<Api> {
    let flags = flags.with_environment()?;
    let config = Config::read(flags.config.as_deref())?;
    let saved = config.context(flags.argocd_context.as_deref(), flags.server.as_deref())?;
    let mut api = flags.api(&flags.server_entry(saved.as_ref().map(|saved| &saved.server))?)?;
    api.token = flags.auth_token;
    if let Some(mut saved) = saved.filter(|_| api.token.is_none()) {
        if !saved.tokens.refresh.is_empty() && sso::is_expiring(&saved.tokens.auth) {
            let renewed = sso::refresh(&api, &saved.tokens.refresh).await;
            saved.tokens = renewed.context("the login has expired, so run `trueup login --sso` again")?;
            // Another command may have saved a login meanwhile.
            let mut config = Config::read(flags.config.as_deref())?;
            config.set_tokens(&saved.user, &saved.tokens);
            config.write()?;
        }
        api.token = Some(saved.tokens.auth).filter(|token| !token.is_empty());
    }
    Ok(api)
}

pub(crate) async fn login(out: &Out, mut flags: ConnectionFlags, login: LoginFlags) -> Result<()> {
    flags.server = login.address.or(flags.server);
    let flags = flags.with_environment()?;
    let config = Config::read(flags.config.as_deref())?;
    // How to connect is said afresh with an address, so that an old --insecure does not outlive its reason.
    let saved = if flags.server.is_none() { config.context(flags.argocd_context.as_deref(), None)? } else { None };
    let server = flags.server_entry(saved.as_ref().map(|saved| &saved.server))?;
    let address = cell(&server, &["server"]);
    let name = login.name.or(saved.map(|saved| saved.name)).unwrap_or_else(|| address.clone());

    let mut api = flags.api(&server)?;
    // Also finds a wrong address before anyone types a password.
    let settings = api.get(Route::to(&["settings"])).await?;
    let tokens = if login.sso {
        sso::login(&api, &settings, &login.browser).await?
    } else {
        let username = login.username.map_or_else(|| input::line("Username:"), Ok)?;
        let credentials = json!({"username": username, "password": input::secret(login.password, "Password:")?});
        let session = api.post(Route::to(&["session"]), &credentials).await.context("cannot log in")?;
        Tokens { auth: cell(&session, &["token"]), refresh: String::new() }
    };
    api.token = Some(tokens.auth.clone());
    let user = api.get(Route::to(&["session", "userinfo"])).await?;
    if user["loggedIn"] != true {
        bail!("{address} does not accept the token that the login gave: check its oidc.config");
    }
    // Read again, since a person may have taken minutes.
    let mut config = Config::read(flags.config.as_deref())?;
    config.set_context(&name, server, &tokens);
    config.write()?;
    let username = user.text_at(&["username"]);
    let done = json!({"context": name, "server": address, "username": username});
    out.done(&done, &format!("Logged in to {address} as {username}."))
}

pub(crate) async fn logout(out: &Out, flags: ConnectionFlags, logout: LogoutFlags) -> Result<()> {
    let flags = flags.with_environment()?;
    let mut config = Config::read(flags.config.as_deref())?;
    let saved = match &logout.context {
        Some(name) => config.context(Some(name), None)?,
        None => config.context(flags.argocd_context.as_deref(), flags.server.as_deref())?,
    };
    let saved =
        saved.filter(|saved| !saved.tokens.auth.is_empty()).context("no login is saved, so there is none to end")?;
    config.set_tokens(&saved.user, &Tokens::default());
    config.write()?;

    let flags = ConnectionFlags { server: None, ..flags };
    let revoked = async {
        let api = flags.api(&flags.server_entry(Some(&saved.server))?)?;
        revoke(&Api { token: Some(saved.tokens.auth.clone()), ..api }).await
    };
    if let Err(error) = revoked.await {
        remark(&format!("warning: the token is forgotten here, but is valid until it expires: {error:#}"));
    }
    out.done(&json!({"context": saved.name}), &format!("Logged out of {}.", saved.name))
}

/// The API's own logout only clears a cookie. The browser's revokes the token in it.
async fn revoke(api: &Api) -> Result<()> {
    let cookie = format!("argocd.token={}", api.token.as_deref().unwrap_or_default());
    let request = api.http.get(api.root.join("auth/logout")?).headers(api.headers.clone()).header("cookie", cookie);
    request.timeout(sso::PATIENCE).send().await?.error_for_status()?;
    match api.get(Route::to(&["session", "userinfo"])).await {
        Ok(user) if user["loggedIn"] == Value::Bool(true) => bail!("the server did not revoke it"),
        Err(error) if Failure::status(&error) != Some(StatusCode::UNAUTHORIZED) => Err(error),
        _ => Ok(()),
    }
}
