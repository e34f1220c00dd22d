//! JSON Web Tokens: reading anyone's, and signing ours.

use aws_lc_rs::digest::{SHA256, digest};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, EncodingKey, Header, crypto};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use trueup_model::{IssuedToken, settings::Capability};
use trueup_policy::rbac::{Identity, role_of_subject};

use crate::AccessError;

const ISSUER: &str = "argocd";
const MAX_TOKEN_BYTES: usize = 128 << 10;
const MAX_ID_BYTES: usize = 256;
const CENTURY: i64 = 100 * 365 * 24 * 3600;

/// A token's claims, which are only as good as the check of its signature.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Token {
    pub(crate) claims: Map<String, Value>,
    /// Names the token in revocations. Many providers' tokens have no `jti`.
    pub(crate) fingerprint: String,
}

/// A token as it arrived.
pub(crate) struct Signed<'a> {
    pub(crate) header: Header,
    pub(crate) token: Token,
    message: &'a str,
    signature: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Holder<'a> {
    Account(&'a str, Capability),
    Role { project: &'a str, role: &'a str },
    ProviderUser,
}

/// For an API token or a project token.
#[derive(Clone, Copy, Debug, Default)]
pub struct TokenRequest<'a> {
    /// Made up, if empty.
    pub id: &'a str,
    /// In seconds. With zero or less the token never expires.
    pub expires_in: i64,
}

impl<'a> Signed<'a> {
    pub(crate) fn read(text: &'a str) -> Result<Self, AccessError> {
        let read = || {
            let (message, signature) = text.rsplit_once('.').filter(|_| text.len() <= MAX_TOKEN_BYTES)?;
            let data = jsonwebtoken::dangerous::insecure_decode(text).ok()?;
            // Without the signature, since an ECDSA one can be rewritten and stay valid.
            let token = Token { claims: data.claims, fingerprint: short_digest(message) };
            Some(Self { header: data.header, token, message, signature })
        };
        read().ok_or_else(|| AccessError::invalid_session("the token is malformed"))
    }

    pub(crate) fn is_signed_with(&self, key: &DecodingKey) -> bool {
        key.family() == self.header.alg.family()
            && crypto::verify(self.signature, self.message.as_bytes(), key, self.header.alg).unwrap_or(false)
    }

    pub(crate) fn is_ours(&self, server_key: &[u8]) -> bool {
        self.header.alg.family() == AlgorithmFamily::Hmac
            && DecodingKey::from_secret(server_key).is_ok_and(|key| self.is_signed_with(&key))
    }
}

impl Token {
    /// Empty if absent.
    pub(crate) fn text(&self, claim: &str) -> &str {
        self.claims.get(claim).and_then(Value::as_str).unwrap_or_default()
    }

    pub(crate) fn time(&self, claim: &str) -> Option<i64> {
        self.claims.get(claim)?.as_f64().map(|seconds| seconds as i64)
    }

    /// A claim that is one text or a list of them.
    pub(crate) fn texts(&self, claim: &str) -> impl Iterator<Item = &str> {
        let values = match self.claims.get(claim) {
            Some(Value::Array(values)) => values.as_slice(),
            other => other.map(std::slice::from_ref).unwrap_or_default(),
        };
        values.iter().filter_map(Value::as_str)
    }

    pub(crate) fn holder(&self) -> Holder<'_> {
        let subject = self.text("sub");
        if self.text("iss") != ISSUER {
            return Holder::ProviderUser;
        }
        match (role_of_subject(subject), subject.split_once(':')) {
            (Some((project, role)), _) => Holder::Role { project, role },
            (None, Some((name, "login"))) => Holder::Account(name, Capability::Login),
            (None, Some((name, _))) => Holder::Account(name, Capability::ApiKey),
            (None, None) => Holder::Account(subject, Capability::ApiKey),
        }
    }

    /// The name that policies know the holder by. Dex's own subjects are opaque, so it passes on the upstream one.
    pub(crate) fn subject(&self) -> &str {
        if let Holder::Account(name, _) = self.holder() {
            return name;
        }
        let upstream = self.claims.get("federated_claims").and_then(|claims| claims["user_id"].as_str());
        upstream.filter(|id| !id.is_empty()).unwrap_or(self.text("sub"))
    }

    pub(crate) fn identity(&self, scopes: &[String]) -> Identity {
        let groups = scopes.iter().flat_map(|scope| self.texts(scope)).map(str::to_owned);
        Identity { subject: self.subject().to_owned(), groups: groups.collect() }
    }

    /// The same for all tokens of one holder.
    pub(crate) fn owner(&self) -> String {
        short_digest(&format!("{}\n{}", self.text("iss"), self.text("sub")))
    }
}

impl TokenRequest<'_> {
    pub(crate) fn issue(self, now: i64) -> Result<IssuedToken, AccessError> {
        if self.id.len() > MAX_ID_BYTES || self.id.contains(char::is_control) {
            return Err(AccessError::Invalid(format!("a token's id is up to {MAX_ID_BYTES} printable bytes")));
        }
        let id = if self.id.is_empty() { uuid::Uuid::new_v4().to_string() } else { self.id.to_owned() };
        Ok(IssuedToken { id, iat: now, exp: if self.expires_in > 0 { now + self.expires_in.min(CENTURY) } else { 0 } })
    }
}

pub(crate) fn account_subject(name: &str, capability: Capability) -> String {
    format!("{name}:{}", capability.name())
}

pub(crate) fn sign(subject: &str, issued: &IssuedToken, server_key: &[u8]) -> Result<String, AccessError> {
    #[derive(Serialize)]
    struct Claims<'a> {
        iss: &'a str,
        sub: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        exp: Option<i64>,
        nbf: i64,
        iat: i64,
        jti: &'a str,
    }
    let IssuedToken { iat, exp, ref id } = *issued;
    let claims = Claims { iss: ISSUER, sub: subject, exp: (exp != 0).then_some(exp), nbf: iat, iat, jti: id };
    EncodingKey::from_secret(server_key)
        .and_then(|key| jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &key))
        .map_err(|error| AccessError::Internal(format!("cannot sign a token: {error}")))
}

fn short_digest(text: &str) -> String {
    hex::encode(&digest(&SHA256, text.as_bytes()).as_ref()[..12])
}
