//! Local accounts: declared in `argocd-cm`, with their passwords and token lists in `argocd-secret`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use secrecy::SecretString;

use super::{Reader, SettingProblem};
use crate::{IssuedToken, SecretData, names};

pub const ADMIN: &str = "admin";

#[derive(Clone, Debug)]
pub struct Account {
    pub enabled: bool,
    pub capabilities: Vec<Capability>,
    /// bcrypt.
    pub password_hash: Option<SecretString>,
    /// Tokens issued earlier are refused.
    pub password_changed: Option<Timestamp>,
    pub tokens: Vec<IssuedToken>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Capability {
    Login,
    ApiKey,
}

/// What `argocd-secret` holds of an account.
#[derive(Clone, Copy, Debug)]
pub enum AccountField {
    Password,
    PasswordChanged,
    Tokens,
}

impl Account {
    pub fn has(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }
}

impl Capability {
    pub fn name(self) -> &'static str {
        match self {
            Self::Login => "login",
            Self::ApiKey => "apiKey",
        }
    }
}

impl AccountField {
    pub fn key(self, account: &str) -> String {
        let prefix = if account == ADMIN { "" } else { "accounts." };
        let field = match self {
            Self::Password => "password",
            Self::PasswordChanged => "passwordMtime",
            Self::Tokens => "tokens",
        };
        format!("{prefix}{account}.{field}")
    }
}

pub(super) fn read(cm: &mut Reader<'_>, secret: &SecretData) -> BTreeMap<String, Account> {
    let declared = cm.keys_under("accounts.").into_iter().filter_map(|key| {
        let rest = key.strip_prefix("accounts.")?;
        Some(rest.strip_suffix(".enabled").unwrap_or(rest)).filter(|name| !name.is_empty() && !name.contains('.'))
    });
    let mut accounts = BTreeMap::new();
    for name in declared.chain([ADMIN]) {
        accounts.entry(name.to_owned()).or_insert_with(|| account(cm, secret, name));
    }
    accounts
}

fn account(cm: &mut Reader<'_>, secret: &SecretData, name: &str) -> Account {
    let mut capabilities = Vec::from_iter((name == ADMIN).then_some(Capability::Login));
    let key = format!("accounts.{name}");
    for word in cm.key(&key).list().unwrap_or_default() {
        match [Capability::Login, Capability::ApiKey].into_iter().find(|known| known.name() == word) {
            Some(capability) if capabilities.contains(&capability) => {}
            Some(capability) => capabilities.push(capability),
            None => cm.report(&key, format!("{word:?} is neither login nor apiKey")),
        }
    }
    let mut is_on = |key: &str| cm.key(key).guard(true, false);
    let mut enabled = is_on(&format!("{key}.enabled")) & (name != ADMIN || is_on("admin.enabled"));

    let stored = |field: AccountField| Some(secret.text(&field.key(name)).trim()).filter(|text| !text.is_empty());
    let mut report = |field: AccountField, problem: &str| {
        let (key, problem) = (field.key(name), problem.to_owned());
        cm.problems.push(SettingProblem { place: names::SETTINGS_SECRET, key, problem });
    };
    let password_changed = stored(AccountField::PasswordChanged).map(str::parse::<Timestamp>).transpose();
    let password_changed = password_changed.unwrap_or_else(|_| {
        report(AccountField::PasswordChanged, "expected a time such as 2026-01-31T12:00:00Z");
        // Nothing now says which tokens the last change ended. Argo CD lets the admin in all the same, and its Helm
        // chart has written such times.
        enabled &= name == ADMIN;
        None
    });
    let tokens = serde_json::from_str::<Option<_>>(stored(AccountField::Tokens).unwrap_or("[]")).unwrap_or_else(|_| {
        report(AccountField::Tokens, "expected a JSON list of objects with id and iat");
        None
    });
    Account {
        enabled,
        capabilities,
        password_hash: stored(AccountField::Password).map(SecretString::from),
        password_changed,
        tokens: tokens.unwrap_or_default(),
    }
}
