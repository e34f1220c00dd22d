//! A provider's user after the login: refreshing the ID token, and fetching groups that it does not hold.

use std::{num::NonZeroUsize, sync::Arc};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use http::{HeaderMap, Method, header::CONTENT_TYPE};
use lru::LruCache;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Sso, exchange::Tokens, provider::send, seal};
use crate::{
    AccessError, Logins, Snapshot, authenticate,
    cookies::{self, Jar},
    now, random_text, seconds,
    token::{Signed, Token},
};

const REMEMBERED: NonZeroUsize = NonZeroUsize::new(2048).expect("not zero");
/// A page sends many requests with the same old cookies, and a refresh token may be good for one use only.
const REFRESH_SHARED_FOR: i64 = 30;

/// What a browser's session holds beside its ID token.
#[derive(Serialize, Deserialize)]
pub(crate) struct Grant {
    pub(crate) id: String,
    pub(crate) owner: String,
    pub(crate) began: i64,
    pub(crate) ends: i64,
    refresh_token: Option<String>,
    access_token: Option<String>,
}

type Refresh = Shared<BoxFuture<'static, Result<Tokens, AccessError>>>;

/// Losing any of this costs a request to the provider, or for a CLI's user info a login in the browser.
pub(super) struct Memory {
    /// By grant and old token, with the time that each began.
    refreshes: Mutex<LruCache<(String, String), (i64, Refresh)>>,
    /// By owner.
    members: Mutex<LruCache<String, Member>>,
}

#[derive(Clone, Default)]
struct Member {
    access_token: Option<String>,
    groups: Value,
    groups_expire: i64,
    last_login: i64,
}

impl Default for Memory {
    fn default() -> Self {
        Self { refreshes: Mutex::new(LruCache::new(REMEMBERED)), members: Mutex::new(LruCache::new(REMEMBERED)) }
    }
}

impl Grant {
    /// None if the session needs nothing beside its ID token.
    pub(super) fn new(sso: Sso<'_>, token: &Token, tokens: &Tokens) -> Result<Option<Self>, AccessError> {
        let (began, duration) = (now(), sso.snapshot.access().session_duration);
        let ends = began.saturating_add(duration.map_or(i64::MAX, seconds));
        let id = random_text::<12>()?;
        let grant =
            Self { id, owner: token.owner(), began, ends, refresh_token: None, access_token: None }.with(sso, tokens);
        Ok((grant.refresh_token.is_some() || grant.access_token.is_some()).then_some(grant))
    }

    /// The request's grant, unless it has ended or was revoked.
    pub(crate) fn of(snapshot: &Snapshot, request: &HeaderMap) -> Option<Self> {
        let grant: Self =
            seal::open(snapshot.server_key().ok()?, cookies::GRANT, &cookies::read(request, cookies::GRANT)?)?;
        let is_revoked = snapshot.revocations.as_ref().ok()?.covers(&grant.owner, &grant.id, grant.began);
        (now() < grant.ends && !is_revoked).then_some(grant)
    }

    fn with(self, sso: Sso<'_>, tokens: &Tokens) -> Self {
        Self {
            refresh_token: tokens.refresh_token.clone().or(self.refresh_token),
            access_token: tokens.access_token.clone().filter(|_| sso.settings.user_info.is_some()),
            ..self
        }
    }
}

impl Logins {
    /// The token that counts, and the cookies that hand over a new one.
    pub(crate) async fn provider_session(
        &self,
        snapshot: &Arc<Snapshot>,
        request: &HeaderMap,
        signed: Signed<'_>,
    ) -> Result<(Token, HeaderMap), AccessError> {
        let sso = snapshot.sso().map_err(|_| AccessError::invalid_session("SSO is not configured"))?;
        let mut grant = Grant::of(snapshot, request).filter(|grant| grant.owner == signed.token.owner());
        let mut renewal = HeaderMap::new();
        let mut token = match refreshed(snapshot, &signed.token, grant.as_ref()).await {
            Some((token, tokens)) => {
                grant = grant.map(|grant| grant.with(sso, &tokens));
                sso.set_cookies(&self.jar(snapshot, request), &mut renewal, &tokens.id_token, grant.as_ref())?;
                token
            }
            None => authenticate::verify(snapshot, signed).await.map_err(|error| match error {
                AccessError::Unavailable(why) => AccessError::invalid_session(why),
                other => other,
            })?,
        };
        sso.add_groups(&mut token, grant).await.map_err(|problem| {
            tracing::warn!(user = token.subject(), "cannot fetch the groups: {problem}");
            AccessError::invalid_session(format!("cannot fetch the user's groups: {problem}"))
        })?;
        Ok((token, renewal))
    }
}

/// None if no refresh is due, or if it fails: the old token then counts for as long as it lasts.
async fn refreshed(snapshot: &Arc<Snapshot>, old: &Token, grant: Option<&Grant>) -> Option<(Token, Tokens)> {
    let (sso, grant, now) = (snapshot.sso().ok()?, grant?, now());
    if !sso.is_due_for_refresh(old) {
        return None;
    }
    let (key, refresh_token) = ((grant.id.clone(), old.fingerprint.clone()), grant.refresh_token.clone()?);
    let refresh = {
        let mut refreshes = sso.provider.memory.refreshes.lock();
        if refreshes.peek(&key).is_some_and(|(began, _)| now - began > REFRESH_SHARED_FOR) {
            refreshes.pop(&key);
        }
        refreshes.get_or_insert(key, || (now, start_refresh(snapshot.clone(), refresh_token))).1.clone()
    };
    let tokens = refresh.await.ok()?;
    let verified = match Signed::read(&tokens.id_token) {
        Ok(signed) => authenticate::verify(snapshot, signed).await.ok(),
        Err(_) => None,
    };
    let token = verified.filter(|token| token.owner() == grant.owner);
    if token.is_none() {
        tracing::warn!(user = old.subject(), "the provider's refresh gave no valid ID token for this user");
    }
    Some((token?, tokens))
}

/// In a task of its own, so that the answer is kept even if the request that asked is dropped.
fn start_refresh(snapshot: Arc<Snapshot>, refresh_token: String) -> Refresh {
    let task = tokio::spawn(async move {
        let form = [("grant_type", "refresh_token"), ("refresh_token", &refresh_token)];
        snapshot.sso()?.exchange(&form).await.inspect_err(|error| tracing::warn!(%error, "cannot refresh an ID token"))
    });
    task.map(|ended| ended.unwrap_or_else(|error| Err(AccessError::Internal(error.to_string())))).boxed().shared()
}

impl Sso<'_> {
    pub(crate) fn needs_memory(self, token: &Token) -> bool {
        self.settings.user_info.is_some() || self.is_due_for_refresh(token)
    }

    fn is_due_for_refresh(self, token: &Token) -> bool {
        token.time("exp").is_some_and(|end| end <= now().saturating_add(seconds(self.settings.refresh_threshold)))
    }

    pub(super) fn set_cookies(
        self,
        jar: &Jar,
        response: &mut HeaderMap,
        id_token: &str,
        grant: Option<&Grant>,
    ) -> Result<(), AccessError> {
        jar.set(response, cookies::SESSION, id_token)?;
        match grant {
            Some(grant) => {
                jar.set(response, cookies::GRANT, &seal::seal(self.snapshot.server_key()?, cookies::GRANT, grant)?)?
            }
            None => jar.clear(response, cookies::GRANT),
        }
        Ok(())
    }

    /// A login is how users take up a change to their groups, so it drops those that were known.
    pub(super) fn note_login(self, token: &Token, tokens: &Tokens) {
        if self.settings.user_info.is_some() {
            let member = Member { access_token: tokens.access_token.clone(), ..Member::default() };
            self.provider.memory.members.lock().put(token.owner(), member);
        }
    }

    async fn add_groups(self, token: &mut Token, grant: Option<Grant>) -> Result<(), String> {
        let Some(source) = &self.settings.user_info else { return Ok(()) };
        let members = &self.provider.memory.members;
        let mut member = members.lock().get(&token.owner()).cloned().unwrap_or_default();
        // The login may have ended at another replica.
        let is_new_login = grant.as_ref().is_some_and(|grant| grant.began > member.last_login);
        if now() >= member.groups_expire || is_new_login {
            let last_login = grant.as_ref().map_or(0, |grant| grant.began).max(member.last_login);
            let access_token = grant
                .and_then(|grant| grant.access_token)
                .or(member.access_token)
                .ok_or("log in with a browser first")?;
            let mut info = self.user_info(&source.url, &access_token).await?;
            if info.get("sub") != token.claims.get("sub") {
                return Err("the provider answered for another user".to_owned());
            }
            let kept_until = now().saturating_add(source.keep_for.map_or(i64::MAX, seconds));
            member = Member {
                access_token: Some(access_token),
                groups: info.remove("groups").unwrap_or_default(),
                groups_expire: kept_until.min(token.time("exp").unwrap_or_default()),
                last_login,
            };
            members.lock().put(token.owner(), member.clone());
        }
        token.claims.insert("groups".to_owned(), member.groups);
        Ok(())
    }

    async fn user_info(self, url: &str, access_token: &str) -> Result<Map<String, Value>, String> {
        let answer = send(self.provider.request(Method::GET, url)?.bearer_auth(access_token)).await?;
        if !answer.status().is_success() {
            return Err(format!("the provider answered {}", answer.status()));
        }
        if answer.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/jwt")) {
            let text = String::from_utf8_lossy(answer.body());
            let signed = Signed::read(text.trim()).map_err(|error| error.to_string())?;
            self.provider.verify(&signed).await.map_err(|error| error.to_string())?;
            return Ok(signed.token.claims);
        }
        serde_json::from_slice(answer.body()).map_err(|_| "the provider's answer is not a JSON object".to_owned())
    }
}
