//! Who may log in, and what they may then do.
//!
//! A value here that cannot be read lets fewer people in, never more.

mod accounts;
mod oidc;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, time::Duration};

pub use accounts::{ADMIN, Account, AccountField, Capability};
pub use oidc::{Connection, Dex, DexConnector, OidcSettings, Trust, UserInfo};
use regex::Regex;
use secrecy::SecretSlice;
use trueup_object::yaml;
use url::Url;

use super::{Reader, Readers, SettingObjects, SettingProblem};
use crate::duration;

pub const SERVER_KEY: &str = "server.secretkey";
const DAY: u64 = 24 * 3600;

#[derive(Clone, Debug)]
pub struct AccessSettings {
    /// Where users reach the server, without a final slash. Empty if unknown.
    pub url: String,
    pub additional_urls: Vec<String>,
    /// The path that browsers see the server under: `/` or `/x`.
    pub base_path: String,
    pub server_key: Option<SecretSlice<u8>>,
    pub accounts: BTreeMap<String, Account>,
    pub oidc: Option<OidcSettings>,
    /// Why `oidc` is None although single sign-on was asked for.
    pub oidc_problem: Option<SettingProblem>,
    pub admission: Admission,
    /// None if sessions never end.
    pub session_duration: Option<Duration>,
    /// None stands for 8 to 32 characters.
    password_pattern: Option<Regex>,
    pub lockout: Lockout,
    /// Whether `update` and `delete` on an app also cover its objects.
    pub app_verbs_cover_objects: bool,
    pub rbac: RbacSettings,
}

/// What becomes of a request without a valid token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Refused,
    DefaultRole,
    /// Authentication is off: it may do anything, and so may every other request.
    Unchecked,
}

#[derive(Clone, Copy, Debug)]
pub struct Lockout {
    pub failures: u64,
    /// None if failures are never forgotten.
    pub window: Option<Duration>,
}

/// `argocd-rbac-cm`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RbacSettings {
    /// `policy.csv` and each `policy.*.csv`, by key.
    pub policies: BTreeMap<String, String>,
    pub default_role: String,
    pub match_mode: MatchMode,
    /// The claims whose values count as groups.
    pub scopes: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MatchMode {
    #[default]
    Glob,
    Regex,
}

impl AccessSettings {
    pub(super) fn read(readers: &mut Readers<'_>, rbac: &mut Reader<'_>, objects: &SettingObjects) -> Self {
        let url = readers.cm.key("url").parse(web_address).unwrap_or_default();
        let oidc = oidc::read(readers, &url, objects);
        let Readers { cm, params } = readers;
        let oidc_problem = oidc.as_ref().err().cloned();
        cm.problems.extend(oidc_problem.clone());
        let root_path = params.key_or_variable("server.rootpath", "ARGOCD_SERVER_ROOTPATH").text();
        let base_href = params.key_or_variable("server.basehref", "ARGOCD_SERVER_BASEHREF").text();
        let window = params.variable("ARGOCD_SESSION_FAILURE_WINDOW_SECONDS").number().unwrap_or(300);
        let session_duration = cm.key("users.session.duration").parse(days_or_duration);
        let inheritance_off = cm.key("server.rbac.disableApplicationFineGrainedRBACInheritance").flag();
        Self {
            url,
            additional_urls: cm.key("additionalUrls").parse(web_addresses).unwrap_or_default(),
            base_path: format!("/{}", root_path.or(base_href).unwrap_or_default().trim_matches('/')),
            server_key: objects.secret.bytes(SERVER_KEY),
            accounts: accounts::read(cm, &objects.secret),
            oidc: oidc.unwrap_or_default(),
            oidc_problem,
            admission: Admission::read(cm, params),
            session_duration: Some(session_duration.unwrap_or(Duration::from_secs(DAY))).filter(|time| !time.is_zero()),
            password_pattern: cm.key("passwordPattern").parse(Regex::new),
            lockout: Lockout {
                failures: params.variable("ARGOCD_SESSION_FAILURE_MAX_FAIL_COUNT").number().unwrap_or(5).max(1),
                window: (window > 0).then(|| Duration::from_secs(window)),
            },
            app_verbs_cover_objects: inheritance_off == Some(false),
            rbac: RbacSettings::read(rbac),
        }
    }

    pub fn has_local_logins(&self) -> bool {
        self.accounts.values().any(|account| account.enabled && account.has(Capability::Login))
    }

    pub fn password_pattern(&self) -> &str {
        self.password_pattern.as_ref().map_or("^.{8,32}$", Regex::as_str)
    }

    pub fn accepts_password(&self, password: &str) -> bool {
        match &self.password_pattern {
            Some(pattern) => pattern.is_match(password),
            None => (8..=32).contains(&password.chars().count()) && !password.contains('\n'),
        }
    }

    /// `url`, then `additionalUrls`.
    pub fn urls(&self) -> impl Iterator<Item = &str> {
        [&self.url].into_iter().chain(&self.additional_urls).map(String::as_str).filter(|url| !url.is_empty())
    }
}

impl Admission {
    fn read(cm: &mut Reader<'_>, params: &mut Reader<'_>) -> Self {
        // Argo CD takes no other spelling for true, so neither may we.
        let anonymous = cm.key("users.anonymous.enabled").parse(str::parse::<bool>);
        match params.key_or_variable("server.disable.auth", "ARGOCD_SERVER_DISABLE_AUTH").flag() {
            Some(true) => Self::Unchecked,
            _ if anonymous == Some(true) => Self::DefaultRole,
            _ => Self::Refused,
        }
    }
}

impl RbacSettings {
    fn read(rbac: &mut Reader<'_>) -> Self {
        let keys = rbac.keys_under("policy.").into_iter().filter(|key| key.ends_with(".csv"));
        let match_mode = |text| match text {
            "glob" => Ok(MatchMode::Glob),
            "regex" => Ok(MatchMode::Regex),
            _ => Err("expected glob or regex"),
        };
        Self {
            policies: keys.filter_map(|key| Some((key.to_owned(), rbac.key(key).text()?.to_owned()))).collect(),
            default_role: rbac.key("policy.default").text().unwrap_or_default().to_owned(),
            match_mode: rbac.key("policy.matchMode").parse(match_mode).unwrap_or_default(),
            scopes: rbac.key("scopes").parse(yaml::decode).unwrap_or_else(|| vec!["groups".to_owned()]),
        }
    }
}

fn web_address(text: &str) -> Result<String, String> {
    let is_web = Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    is_web.then(|| text.trim_end_matches('/').to_owned()).ok_or_else(|| "expected an http or https URL".to_owned())
}

fn web_addresses(text: &str) -> Result<Vec<String>, String> {
    let listed: Vec<String> = yaml::decode(text).map_err(|error| error.to_string())?;
    listed.iter().map(|address| web_address(address)).collect()
}

fn days_or_duration(text: &str) -> Result<Duration, duration::DurationError> {
    match text.strip_suffix('d').and_then(|days| days.parse::<u16>().ok()) {
        Some(days) => Ok(Duration::from_secs(u64::from(days) * DAY)),
        None => duration::parse(text),
    }
}
