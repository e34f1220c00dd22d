//! Single sign-on: a provider named in `oidc.config`, or else the Dex that runs from `dex.config`.

use std::time::Duration;

use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Readers, SettingObjects, SettingProblem, web_address};
use crate::duration;

const DEFAULT_SCOPES: [&str; 4] = ["openid", "profile", "email", "groups"];
const DEX_CLIENTS: [&str; 2] = ["argo-cd", "argo-cd-cli"];

#[derive(Clone, Debug, Default)]
pub struct OidcSettings {
    pub name: String,
    pub connection: Connection,
    pub client_id: String,
    pub cli_client_id: String,
    /// None for a public client, and for Dex, whose secret follows from the server's key.
    pub client_secret: Option<SecretString>,
    /// A file with an Azure workload identity token, to send in place of a secret.
    pub client_assertion_file: Option<String>,
    /// As configured. See [`OidcSettings::scopes_to_request`].
    pub scopes: Vec<String>,
    pub id_token_claims: Map<String, Value>,
    pub pkce: bool,
    pub domain_hint: String,
    pub audiences: Vec<String>,
    pub accepts_no_audience: bool,
    pub user_info: Option<UserInfo>,
    /// How long before it expires an ID token is refreshed.
    pub refresh_threshold: Duration,
    pub logout_url: String,
    pub dex: Option<Dex>,
}

/// How the provider is reached.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Connection {
    pub issuer: String,
    /// Scheme, host and port to send to, in place of the issuer's.
    pub via: Option<String>,
    pub trust: Trust,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Trust {
    #[default]
    SystemRoots,
    /// These PEM certificates, beside the system's.
    Also(String),
    Anyone,
}

/// Where to ask for a user's groups, if the ID token does not hold them.
#[derive(Clone, Debug)]
pub struct UserInfo {
    pub url: String,
    /// None for as long as the ID token lasts.
    pub keep_for: Option<Duration>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Dex {
    pub connectors: Vec<DexConnector>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct DexConnector {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
}

impl OidcSettings {
    pub fn scopes_to_request(&self) -> String {
        match (&self.dex, self.scopes.as_slice()) {
            (Some(_), _) => DEFAULT_SCOPES.join(" ") + " federated:id",
            (None, []) => DEFAULT_SCOPES.join(" "),
            (None, scopes) => scopes.join(" "),
        }
    }
}

pub(super) fn read(
    readers: &mut Readers<'_>,
    url: &str,
    objects: &SettingObjects,
) -> Result<Option<OidcSettings>, SettingProblem> {
    let dex = dex(readers, url, objects);
    let cm = &mut readers.cm;
    let trusts_anyone = cm.key("oidc.tls.insecure.skip.verify").parse(str::parse::<bool>) == Some(true);
    if cm.key("oidc.config").text().is_none() {
        return dex;
    }
    if cm.key("dex.config").text().is_some() {
        cm.report("dex.config", "has no effect, since oidc.config is set");
    }
    let mut fields = Fields { left: cm.key("oidc.config").yaml_rule()?, objects, remarks: Vec::new() };
    let mut settings = provider(&mut fields).map_err(|problem| cm.key("oidc.config").problem(problem))?;
    if trusts_anyone {
        settings.connection.trust = Trust::Anyone;
    }
    for remark in fields.finish() {
        cm.report("oidc.config", remark);
    }
    Ok(Some(settings))
}

fn dex(
    Readers { cm, params }: &mut Readers<'_>,
    url: &str,
    objects: &SettingObjects,
) -> Result<Option<OidcSettings>, SettingProblem> {
    let address = params.key_or_variable("server.dex.server", "ARGOCD_SERVER_DEX_SERVER").text();
    let mut is_set = |key, variable| params.key_or_variable(key, variable).flag() == Some(true);
    let plain = is_set("server.dex.server.plaintext", "ARGOCD_SERVER_DEX_SERVER_PLAINTEXT");
    let strict = is_set("server.dex.server.strict.tls", "ARGOCD_SERVER_DEX_SERVER_STRICT_TLS");
    if cm.key("dex.config").text().is_none() {
        return Ok(None);
    }
    let dex: Dex = cm.key("dex.config").foreign_yaml()?;
    let setting = cm.key("dex.config");
    if url.is_empty() {
        return Err(setting.problem("cannot be used until url is set"));
    }
    let via = match address.unwrap_or("argocd-dex-server:5556") {
        whole if whole.contains("://") => web_address(whole),
        host => web_address(&format!("{}://{host}", if plain { "http" } else { "https" })),
    };
    let via = via.map_err(|_| setting.problem("cannot be used, since server.dex.server is not an address"))?;
    // Unless it is given a certificate, Dex makes up a new one at each start.
    let trust = match ["ca.crt", "tls.crt"].map(|key| objects.dex_tls.text(key)).into_iter().find(|pem| !pem.is_empty())
    {
        _ if !strict || via.starts_with("http:") => Trust::Anyone,
        Some(pem) => Trust::Also(pem.to_owned()),
        None => return Err(setting.problem("server.dex.server.strict.tls needs the Secret argocd-dex-server-tls")),
    };
    let [client_id, cli_client_id] = DEX_CLIENTS.map(str::to_owned);
    Ok(Some(OidcSettings {
        connection: Connection { issuer: format!("{url}/api/dex"), via: Some(via), trust },
        client_id,
        cli_client_id,
        audiences: DEX_CLIENTS.map(str::to_owned).to_vec(),
        dex: Some(dex),
        ..OidcSettings::default()
    }))
}

fn provider(fields: &mut Fields<'_>) -> Result<OidcSettings, String> {
    let (issuer, client_id) = (fields.text("issuer")?, fields.text("clientID")?);
    web_address(&issuer).map_err(|problem| format!("issuer: {problem}"))?;
    if client_id.is_empty() {
        return Err("clientID is missing".to_owned());
    }
    let (cli_client_id, mut audiences) = (fields.text("cliClientID")?, fields.list("allowedAudiences")?);
    if audiences.is_empty() {
        audiences.extend([&client_id, &cli_client_id].into_iter().filter(|id| !id.is_empty()).cloned());
    }
    let present = |text: String| Some(text).filter(|text| !text.is_empty());
    Ok(OidcSettings {
        name: fields.text("name")?,
        client_id,
        cli_client_id,
        client_secret: present(fields.text("clientSecret")?).map(SecretString::from),
        client_assertion_file: azure_token_file(fields)?,
        scopes: fields.list("requestedScopes")?,
        id_token_claims: fields.map("requestedIDTokenClaims")?,
        pkce: fields.flag("enablePKCEAuthentication")?,
        domain_hint: fields.text("domainHint")?,
        audiences,
        accepts_no_audience: fields.flag("skipAudienceCheckWhenTokenHasNoAudience")?,
        user_info: user_info(fields, &issuer)?,
        refresh_threshold: fields.duration("refreshTokenThreshold")?.unwrap_or_default(),
        logout_url: fields.text("logoutURL")?,
        connection: Connection {
            issuer,
            via: None,
            trust: present(fields.text("rootCA")?).map_or(Trust::SystemRoots, Trust::Also),
        },
        dex: None,
    })
}

fn user_info(fields: &mut Fields<'_>, issuer: &str) -> Result<Option<UserInfo>, String> {
    let (base, path) = (fields.text("userInfoBaseURL")?, fields.text("userInfoPath")?);
    let keep_for = fields.duration("userInfoCacheExpiration")?;
    let enabled = fields.flag("enableUserInfoGroups")?;
    if enabled && path.is_empty() {
        fields.remarks.push("enableUserInfoGroups has no effect without userInfoPath".to_owned());
    }
    let url = format!("{}{path}", if base.is_empty() { issuer } else { &base });
    Ok((enabled && !path.is_empty()).then_some(UserInfo { url, keep_for }))
}

fn azure_token_file(fields: &mut Fields<'_>) -> Result<Option<String>, String> {
    let mut azure = Fields { left: fields.map("azure")?, objects: fields.objects, remarks: Vec::new() };
    let wanted = azure.flag("useWorkloadIdentity")?;
    fields.remarks.extend(azure.finish().map(|remark| format!("azure.{remark}")));
    let file = fields.objects.environment.get("AZURE_FEDERATED_TOKEN_FILE").cloned();
    wanted.then(|| file.ok_or("azure.useWorkloadIdentity needs AZURE_FEDERATED_TOKEN_FILE".to_owned())).transpose()
}

/// The fields of `oidc.config` that are yet to be read. No error quotes a value, since any may be a credential.
struct Fields<'a> {
    left: Map<String, Value>,
    objects: &'a SettingObjects,
    remarks: Vec<String>,
}

impl Fields<'_> {
    /// Go ignores case, so `clientId` is in use as well as `clientID`.
    fn take(&mut self, name: &str) -> Option<Value> {
        let key = self.left.keys().find(|key| key.eq_ignore_ascii_case(name))?.clone();
        self.left.remove(&key)
    }

    fn text(&mut self, name: &str) -> Result<String, String> {
        self.take(name).map_or(Ok(String::new()), |value| self.resolve(name, value))
    }

    fn list(&mut self, name: &str) -> Result<Vec<String>, String> {
        match self.take(name) {
            None => Ok(Vec::new()),
            Some(Value::Array(items)) => items.into_iter().map(|item| self.resolve(name, item)).collect(),
            Some(_) => Err(format!("{name}: expected a list")),
        }
    }

    fn map(&mut self, name: &str) -> Result<Map<String, Value>, String> {
        self.take(name).map_or(Ok(Map::new()), serde_json::from_value).map_err(|_| format!("{name}: expected a map"))
    }

    fn flag(&mut self, name: &str) -> Result<bool, String> {
        self.take(name).map_or(Some(false), |value| value.as_bool()).ok_or(format!("{name}: expected true or false"))
    }

    /// None for zero.
    fn duration(&mut self, name: &str) -> Result<Option<Duration>, String> {
        let text = self.text(name)?;
        let parsed = duration::parse(&text).ok();
        if parsed.is_none() && !text.is_empty() {
            self.remarks.push(format!("{name}: expected a duration such as 5m"));
        }
        Ok(parsed.filter(|duration| !duration.is_zero()))
    }

    fn resolve(&mut self, name: &str, value: Value) -> Result<String, String> {
        let text = match value {
            Value::String(text) => text,
            Value::Number(number) => number.to_string(),
            _ => return Err(format!("{name}: expected text")),
        };
        let Some(reference) = text.strip_prefix('$') else { return Ok(text) };
        let Some(found) = self.objects.referenced(reference) else {
            self.remarks.push(format!(
                "{name}: begins with $, but names no key of argocd-secret or of a Secret labelled \
                 app.kubernetes.io/part-of=argocd"
            ));
            return Ok(text);
        };
        Ok(found.to_owned())
    }

    fn finish(self) -> impl Iterator<Item = String> {
        let unknown = self.left.into_iter().map(|(name, _)| format!("{name}: trueup does not support this field"));
        self.remarks.into_iter().chain(unknown)
    }
}
