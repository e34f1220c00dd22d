//! Changes to local accounts: passwords and API tokens.

use jiff::Timestamp;
use trueup_model::{
    IssuedToken, Time, names,
    settings::{Account, AccountField, Capability},
};

use crate::{
    AccessError, Caller, Logins, Resource, TokenRequest, action, now,
    passwords::MAX_PASSWORD_BYTES,
    stored::{secret_value, set_secret_value},
    token::{self, Holder},
};

/// A provider's user has no password to confirm with, so their login must be this fresh, in seconds.
const FRESH_LOGIN: i64 = 300;
/// Any account may make tokens for itself, and must not fill `argocd-secret` with them.
const MAX_TOKEN_LIST_BYTES: usize = 128 << 10;

impl Caller {
    /// The accounts that the caller may see, by name.
    pub fn accounts(&self) -> impl Iterator<Item = (&str, &Account)> {
        let all = self.snapshot.access().accounts.iter().map(|(name, account)| (name.as_str(), account));
        all.filter(|(name, _)| self.account_for(action::GET, name).is_ok())
    }

    /// An account needs no permission for itself.
    pub fn account_for(&self, action: &str, name: &str) -> Result<&Account, AccessError> {
        if self.account() != Some(name) {
            self.require(Resource::Accounts, action, name)?;
        }
        let account = self.snapshot.access().accounts.get(name);
        account.ok_or_else(|| AccessError::NotFound(format!("account '{name}' does not exist")))
    }
}

impl Logins {
    /// `current` is the caller's own password, and an empty `name` their own account. Returns the account's name.
    pub async fn change_password(
        &self,
        caller: &Caller,
        name: &str,
        current: &str,
        new: &str,
    ) -> Result<String, AccessError> {
        let name = Some(name).filter(|name| !name.is_empty()).or(caller.account());
        let name = name.ok_or_else(|| AccessError::Invalid("only a local account has a password".to_owned()))?;
        caller.account_for(action::UPDATE, name)?;
        self.confirm(caller, current).await?;
        let access = caller.snapshot.access();
        if !access.accepts_password(new) {
            let pattern = access.password_pattern();
            return Err(AccessError::Invalid(format!(
                "new password does not match the following expression: {pattern}"
            )));
        }
        if new.is_empty() || new.len() > MAX_PASSWORD_BYTES {
            return Err(AccessError::Invalid(format!("a password is 1 to {MAX_PASSWORD_BYTES} bytes long")));
        }
        let hash = self.hash(new).await?;
        self.edit_secret(names::SETTINGS_SECRET, |secret| {
            set_password(secret, name, &hash);
            Ok(())
        })
        .await?;
        Ok(name.to_owned())
    }

    /// A token that was left lying about is not enough to change a password.
    async fn confirm(&self, caller: &Caller, password: &str) -> Result<(), AccessError> {
        let problem = match caller.token.as_ref().map(|token| (token.holder(), token.time("iat"))) {
            Some((Holder::Account(own, _), _)) if self.is_password_of(&caller.snapshot, own, password).await? => {
                return Ok(());
            }
            Some((Holder::ProviderUser, Some(issued))) if issued >= now() - FRESH_LOGIN => return Ok(()),
            Some((Holder::ProviderUser, _)) => "the SSO login is more than five minutes old; log in again first",
            Some((Holder::Account(..), _)) => "current password does not match",
            Some((Holder::Role { .. }, _)) | None => "only a user who is logged in can change a password",
        };
        Err(AccessError::Invalid(problem.to_owned()))
    }

    /// The token and its id.
    pub async fn create_api_token(
        &self,
        caller: &Caller,
        name: &str,
        request: TokenRequest<'_>,
    ) -> Result<(String, String), AccessError> {
        if !caller.account_for(action::UPDATE, name)?.has(Capability::ApiKey) {
            return Err(AccessError::Invalid(format!("account '{name}' does not have apiKey capability")));
        }
        let issued = request.issue(now())?;
        let token =
            token::sign(&token::account_subject(name, Capability::ApiKey), &issued, caller.snapshot.server_key()?)?;
        self.edit_tokens(name, |tokens| {
            if tokens.iter().any(|listed| listed.id == issued.id) {
                return Err(AccessError::Exists(format!("account already has token with id '{}'", issued.id)));
            }
            tokens.push(issued.clone());
            Ok(())
        })
        .await?;
        Ok((token, issued.id))
    }

    pub async fn delete_api_token(&self, caller: &Caller, name: &str, id: &str) -> Result<(), AccessError> {
        caller.account_for(action::UPDATE, name)?;
        self.edit_tokens(name, |tokens| match tokens.extract_if(.., |listed| listed.id == id).count() {
            0 => Err(AccessError::NotFound(format!("token with id '{id}' does not exist"))),
            _ => Ok(()),
        })
        .await
    }

    async fn edit_tokens(
        &self,
        name: &str,
        edit: impl Fn(&mut Vec<IssuedToken>) -> Result<(), AccessError> + Sync,
    ) -> Result<(), AccessError> {
        let key = AccountField::Tokens.key(name);
        self.edit_secret(names::SETTINGS_SECRET, |secret| {
            let before = secret_value(secret, &key);
            let mut tokens = match before.trim() {
                "" | "null" => Vec::new(),
                text => serde_json::from_str(text)
                    .map_err(|_| AccessError::Invalid(format!("{key} in argocd-secret is not a list of tokens")))?,
            };
            edit(&mut tokens)?;
            let after = serde_json::json!(tokens).to_string();
            if after.len() > MAX_TOKEN_LIST_BYTES.max(before.len()) {
                return Err(AccessError::Busy(format!("account '{name}' has too many tokens; delete some first")));
            }
            set_secret_value(secret, &key, &after);
            Ok(())
        })
        .await
    }
}

pub(crate) fn set_password(secret: &mut serde_json::Value, account: &str, hash: &str) {
    set_secret_value(secret, &AccountField::Password.key(account), hash);
    set_secret_value(secret, &AccountField::PasswordChanged.key(account), &Time::from(Timestamp::now()).to_string());
}
