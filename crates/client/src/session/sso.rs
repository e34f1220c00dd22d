//! Logging in at an OpenID Connect provider: the authorization code flow with PKCE, and refreshing.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use aws_lc_rs::digest::{SHA256, digest};
use axum::extract::Query;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use reqwest::{RequestBuilder, StatusCode};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use trueup_object::ObjectExt;
use url::Url;

use super::config::Tokens;
use crate::api::{Api, Route};
use crate::input::Switch;
use crate::output::{cell, remark};

pub(super) const PATIENCE: Duration = Duration::from_secs(30);
const TIME_TO_LOG_IN: Duration = Duration::from_secs(600);
const USUAL_SCOPES: [&str; 4] = ["openid", "profile", "email", "groups"];

type Parameters = HashMap<String, String>;

#[derive(clap::Args)]
pub(super) struct BrowserFlags {
    /// The local port to which the provider sends the browser back
    #[arg(long, default_value_t = 8085, value_name = "PORT", requires = "sso")]
    sso_port: u16,
    /// With =false, only print the address to open
    #[arg(long, switch = "true", requires = "sso")]
    sso_launch_browser: Option<bool>,
}

struct Provider<'a> {
    api: &'a Api,
    client_id: String,
    discovery: Value,
}

impl<'a> Provider<'a> {
    async fn of(api: &'a Api, settings: &Value) -> Result<Self> {
        let oidc = |key: &str| Some(cell(settings, &["oidcConfig", key])).filter(|text| !text.is_empty());
        let (issuer, client_id) = match oidc("issuer") {
            Some(issuer) => (issuer, oidc("cliClientID").or(oidc("clientID")).unwrap_or_default()),
            None if settings.list_at(&["dexConfig", "connectors"]).is_empty() => {
                bail!("the server has no single sign-on: log in with --username, or set oidc.config in argocd-cm")
            }
            None => (format!("{}/api/dex", cell(settings, &["url"]).trim_end_matches('/')), "argo-cd-cli".to_owned()),
        };
        let mut provider = Self { api, client_id, discovery: Value::Null };
        let address = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        provider.discovery = provider.ask(api.http.get(address)).await?;
        Ok(provider)
    }

    fn endpoint(&self, name: &str) -> Result<Url> {
        let url =
            Url::parse(self.discovery.text_at(&[name])).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        url.with_context(|| format!("the provider's {name} is not a web address"))
    }

    async fn ask(&self, request: RequestBuilder) -> Result<Value> {
        let mut request = request.timeout(PATIENCE).build().context("the provider's address is not a URL")?;
        if request.url().origin() == self.api.root.origin() {
            request.headers_mut().extend(self.api.headers.clone());
        }
        let address = request.url().clone();
        let response = self.api.http.execute(request).await.context("cannot reach the login provider")?;
        let status = response.status();
        let answer: Value = response.json().await.unwrap_or_default();
        let reason = [cell(&answer, &["error"]), cell(&answer, &["error_description"])].join(" ");
        ensure!(status.is_success(), "{address} answered {status} {}", reason.trim());
        Ok(answer)
    }

    async fn tokens(&self, grant: &[(&str, &str)]) -> Result<Tokens> {
        let form = [grant, &[("client_id", self.client_id.as_str())]].concat();
        let answer = self.ask(self.api.http.post(self.endpoint("token_endpoint")?).form(&form)).await?;
        let tokens = Tokens { auth: cell(&answer, &["id_token"]), refresh: cell(&answer, &["refresh_token"]) };
        ensure!(!tokens.auth.is_empty(), "the provider gave no ID token");
        Ok(tokens)
    }

    fn scopes(&self, settings: &Value) -> String {
        let mut scopes: Vec<_> = settings.list_at(&["oidcConfig", "scopes"]).iter().filter_map(Value::as_str).collect();
        if scopes.is_empty() {
            scopes.extend(USUAL_SCOPES);
        }
        let offered = self.discovery.list_at(&["scopes_supported"]);
        if (offered.is_empty() || offered.contains(&"offline_access".into())) && !scopes.contains(&"offline_access") {
            scopes.push("offline_access");
        }
        scopes.join(" ")
    }
}

pub(super) async fn login(api: &Api, settings: &Value, flags: &BrowserFlags) -> Result<Tokens> {
    let provider = Provider::of(api, settings).await?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, flags.sso_port)).await;
    let listener =
        listener.with_context(|| format!("cannot listen on {}: choose another --sso-port", flags.sso_port))?;
    let callback = format!("http://localhost:{}/auth/callback", listener.local_addr()?.port());
    let (state, verifier) = (random_word()?, random_word()?);

    let mut url = provider.endpoint("authorization_endpoint")?;
    url.query_pairs_mut()
        .append_pair("response_type", "code")
        .append_pair("client_id", &provider.client_id)
        .append_pair("redirect_uri", &callback)
        .append_pair("scope", &provider.scopes(settings))
        .append_pair("state", &state)
        .append_pair("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes())))
        .append_pair("code_challenge_method", "S256");
    if let Some(claims) = settings["oidcConfig"]["idTokenClaims"].as_object().filter(|claims| !claims.is_empty()) {
        url.query_pairs_mut().append_pair("claims", &json!({"id_token": claims}).to_string());
    }
    remark(&format!("Log in at this address:\n{url}"));
    if flags.sso_launch_browser != Some(false) {
        launch_browser(&url);
    }

    let answer = tokio::time::timeout(TIME_TO_LOG_IN, browser_returns(listener, state)).await;
    let answer = answer.ok().flatten().context("the browser did not come back in time")?;
    let field = |name: &str| answer.get(name).map_or("", String::as_str);
    ensure!(!field("code").is_empty(), "the provider refused: {} {}", field("error"), field("error_description"));
    let grant = [("code", field("code")), ("redirect_uri", callback.as_str()), ("code_verifier", verifier.as_str())];
    provider.tokens(&[&grant[..], &[("grant_type", "authorization_code")]].concat()).await
}

pub(super) async fn refresh(api: &Api, refresh_token: &str) -> Result<Tokens> {
    let provider = Provider::of(api, &api.get(Route::to(&["settings"])).await?).await?;
    let mut tokens = provider.tokens(&[("grant_type", "refresh_token"), ("refresh_token", refresh_token)]).await?;
    if tokens.refresh.is_empty() {
        refresh_token.clone_into(&mut tokens.refresh);
    }
    Ok(tokens)
}

/// Whether the token says that it has under a minute left.
pub(super) fn is_expiring(token: &str) -> bool {
    let expiry = || {
        let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
        serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_i64()
    };
    expiry().is_some_and(|expiry| expiry < jiff::Timestamp::now().as_second() + 60)
}

fn random_word() -> Result<String> {
    let mut bytes = [0; 32];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| anyhow!("the system gives no random numbers"))?;
    Ok(BASE64_URL_SAFE_NO_PAD.encode(bytes))
}

fn launch_browser(url: &Url) {
    let program = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let mut opener = Command::new(program);
    if let Err(error) =
        opener.arg(url.as_str()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()
    {
        remark(&format!("Open it yourself, since {program} cannot be run: {error}"));
    }
}

/// A visit with the wrong state is refused, and does not end the wait.
async fn browser_returns(listener: TcpListener, state: String) -> Option<Parameters> {
    let (sender, mut receiver) = mpsc::channel(1);
    let page = move |Query(parameters): Query<Parameters>| async move {
        if parameters.get("state") != Some(&state) {
            return (StatusCode::BAD_REQUEST, "This is not the login that trueup is waiting for.\n");
        }
        let _ = sender.try_send(parameters);
        (StatusCode::OK, "Close this page, and go back to the terminal.\n")
    };
    let pages = axum::Router::new().route("/auth/callback", axum::routing::get(page));
    tokio::spawn(axum::serve(listener, pages).into_future());
    receiver.recv().await
}
