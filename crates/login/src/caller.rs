//! Who a request is from, with the policy that was in force when it was last checked.

use std::{sync::Arc, time::Duration};

use http::HeaderMap;
use jiff::Timestamp;
use trueup_model::settings::Admission;
use trueup_policy::rbac::{self, Identity, Resource, action};

use crate::{
    AccessError, Logins, Snapshot, now, standing,
    token::{Holder, Token},
};

const LONGEST_NAP: i64 = 3600;
/// Far above any name or URL. Each line of the policy is matched against the whole of it.
const MAX_QUESTION_BYTES: usize = 8 << 10;

/// Cheap to clone.
#[derive(Clone)]
pub struct Caller {
    logins: Logins,
    pub(crate) snapshot: Arc<Snapshot>,
    /// None for an anonymous caller, as is `identity`.
    pub(crate) token: Option<Arc<Token>>,
    identity: Option<Arc<Identity>>,
    renewal: HeaderMap,
}

/// One permission, asked of many objects.
pub struct Filter {
    /// None where authentication is off.
    policy: Option<rbac::Filter>,
    control_namespace: String,
    object: String,
}

impl Caller {
    pub(crate) fn new(logins: Logins, snapshot: Arc<Snapshot>, token: Option<Token>, renewal: HeaderMap) -> Self {
        let identity = identity(&snapshot, token.as_ref());
        Self { logins, snapshot, token: token.map(Arc::new), identity, renewal }
    }

    pub fn is_logged_in(&self) -> bool {
        self.token.is_some()
    }

    /// For people to read: the e-mail address, or else the subject. Empty for an anonymous caller.
    pub fn name(&self) -> &str {
        let Some(token) = &self.token else { return "" };
        Some(token.text("email")).filter(|email| !email.is_empty()).unwrap_or(token.subject())
    }

    pub fn issuer(&self) -> &str {
        self.token.as_ref().map_or("", |token| token.text("iss"))
    }

    pub fn groups(&self) -> &[String] {
        self.identity.as_ref().map_or(&[], |identity| &identity.groups)
    }

    /// Headers for the response, which hand over a new token when the old one nears its end.
    pub fn renewal(&self) -> &HeaderMap {
        &self.renewal
    }

    pub fn may(&self, resource: Resource, action: &str, object: &str) -> bool {
        let is_allowed = || self.snapshot.rbac.allows(self.identity.as_deref(), resource, action, object);
        self.is_unchecked() || (action.len() + object.len() <= MAX_QUESTION_BYTES && is_allowed())
    }

    /// The error names the object. Where that would tell of something hidden, use [`Caller::may`].
    pub fn require(&self, resource: Resource, action: &str, object: &str) -> Result<(), AccessError> {
        if self.may(resource, action, object) {
            return Ok(());
        }
        if action.len() + object.len() > MAX_QUESTION_BYTES {
            return Err(AccessError::Invalid(format!("the name is above the limit of {MAX_QUESTION_BYTES} bytes")));
        }
        let mut message = format!("permission denied: {resource}, {action}, {object}");
        if let Some(token) = &self.token {
            let issued = token.time("iat").and_then(|second| Timestamp::from_second(second).ok());
            message += &format!(", sub: {}", token.subject());
            message.extend(issued.map(|time| format!(", iat: {time}")));
        }
        Err(AccessError::Denied(message))
    }

    /// For `update` or `delete` on one of an app's objects. The error names nothing.
    pub fn require_on_object(
        &self,
        verb: &str,
        app_object: &str,
        group: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Result<(), AccessError> {
        let may = |action: &str| self.may(Resource::Applications, action, app_object);
        let inherited = self.snapshot.access().app_verbs_cover_objects && may(verb);
        let allowed = inherited || may(&action::on_object(verb, group, kind, namespace, name));
        allowed.then_some(()).ok_or_else(|| AccessError::Denied("permission denied".to_owned()))
    }

    /// What policies call an Application or an ApplicationSet.
    pub fn app_object(&self, project: &str, namespace: &str, name: &str) -> String {
        rbac::app_object(self.logins.0.store.namespace(), project, namespace, name).concat()
    }

    pub fn filter(&self, resource: Resource, action: &str) -> Filter {
        let policy = || rbac::Filter::new(self.snapshot.rbac.clone(), self.identity.clone(), resource, action);
        Filter {
            policy: (!self.is_unchecked()).then(policy),
            control_namespace: self.logins.0.store.namespace().to_owned(),
            object: String::new(),
        }
    }

    /// Checks the token again and takes up the present policy. True if the settings have changed since the last check.
    pub fn recheck(&mut self) -> Result<bool, AccessError> {
        let snapshot = self.logins.snapshot();
        let is_new = !Arc::ptr_eq(&snapshot, &self.snapshot);
        match &self.token {
            Some(token) if !is_new => standing::check_time(token, now()).map_err(AccessError::invalid_session)?,
            Some(token)
                if token.holder() != Holder::ProviderUser && snapshot.server_key() != self.snapshot.server_key() =>
            {
                return Err(AccessError::invalid_session("the server's key has changed"));
            }
            Some(token) => standing::check(&snapshot, token, now())?,
            None if snapshot.access().admission == Admission::Refused => {
                return Err(AccessError::Unauthenticated("anonymous access was turned off".to_owned()));
            }
            None => {}
        }
        if is_new {
            self.identity = identity(&snapshot, self.token.as_deref());
            self.snapshot = snapshot;
        }
        Ok(is_new)
    }

    /// Waits until [`Caller::recheck`] has news. Safe to cancel.
    pub async fn changed(&mut self) -> Result<(), AccessError> {
        let mut config = self.logins.0.store.config();
        loop {
            config.mark_unchanged();
            if self.recheck()? {
                return Ok(());
            }
            let expiry = self.token.as_ref().and_then(|token| token.time("exp"));
            let left = expiry.map_or(LONGEST_NAP, |expiry| expiry.saturating_sub(now()).clamp(0, LONGEST_NAP));
            tokio::select! {
                Ok(()) = config.changed() => {}
                () = tokio::time::sleep(Duration::from_secs(left.unsigned_abs())) => {}
            }
        }
    }

    /// The local account, if the caller is one. A provider's user of the same name is not.
    pub(crate) fn account(&self) -> Option<&str> {
        if let Holder::Account(name, _) = self.token.as_ref()?.holder() { Some(name) } else { None }
    }

    fn is_unchecked(&self) -> bool {
        self.snapshot.access().admission == Admission::Unchecked
    }
}

fn identity(snapshot: &Snapshot, token: Option<&Token>) -> Option<Arc<Identity>> {
    token.map(|token| Arc::new(token.identity(&snapshot.access().rbac.scopes)))
}

impl Filter {
    pub fn allows(&mut self, object: &str) -> bool {
        self.policy.as_mut().is_none_or(|policy| policy.allows(object))
    }

    pub fn allows_app(&mut self, project: &str, namespace: &str, name: &str) -> bool {
        self.object.clear();
        self.object.extend(rbac::app_object(&self.control_namespace, project, namespace, name));
        self.policy.as_mut().is_none_or(|policy| policy.allows(&self.object))
    }
}
