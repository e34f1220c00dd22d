//! Cookies as Argo CD lays them out: a long value is split over `name=COUNT:first`, `name-1=second` and so on.

use http::{
    HeaderMap, HeaderValue,
    header::{COOKIE, HOST, SET_COOKIE},
};
use url::{Position, Url};

use crate::{AccessError, Logins, Snapshot};

pub(crate) const SESSION: &str = "argocd.token";
/// What the provider gave beside the ID token, sealed.
pub(crate) const GRANT: &str = "trueup.grant";
/// A login that has gone to the provider and not yet come back, sealed.
pub(crate) const ATTEMPT: &str = "argocd.oauthstate";

/// Leaves room for name and attributes within a browser's 4,096 bytes.
const PIECE_BYTES: usize = 3800;
const MAX_PIECES: usize = 20;

/// Writes the cookies for the answer to one request.
pub(crate) struct Jar {
    attributes: String,
}

impl Logins {
    pub(crate) fn jar(&self, snapshot: &Snapshot, request: &HeaderMap) -> Jar {
        let forwarded_tls = request.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
        let known_as_tls = own_url(snapshot, request).is_some_and(|url| url.starts_with("https:"));
        Jar::new(&snapshot.access().base_path, self.0.serves_tls || forwarded_tls || known_as_tls)
    }

    /// The response headers that keep a browser logged in with this token.
    pub fn session_cookies(&self, request: &HeaderMap, token: &str) -> Result<HeaderMap, AccessError> {
        let mut response = HeaderMap::new();
        self.jar(&self.snapshot(), request).set(&mut response, SESSION, token)?;
        Ok(response)
    }

    /// The response headers that make a browser forget its session.
    pub fn cleared_cookies(&self, request: &HeaderMap) -> HeaderMap {
        let (jar, mut response) = (self.jar(&self.snapshot(), request), HeaderMap::new());
        let is_further = |name: &&str| *name != SESSION && (name.starts_with(SESSION) || name.starts_with(GRANT));
        let further = pairs(request).map(|(name, _)| name).filter(is_further).take(2 * MAX_PIECES);
        [SESSION].into_iter().chain(further).for_each(|name| jar.clear(&mut response, name));
        response
    }
}

impl Jar {
    fn new(path: &str, is_secure: bool) -> Self {
        Self { attributes: format!("Path={path}; SameSite=Lax; HttpOnly{}", if is_secure { "; Secure" } else { "" }) }
    }

    pub(crate) fn set(&self, response: &mut HeaderMap, name: &str, value: &str) -> Result<(), AccessError> {
        let pieces: Vec<_> = value.as_bytes().chunks(PIECE_BYTES).map(String::from_utf8_lossy).collect();
        if pieces.len() > MAX_PIECES {
            return Err(AccessError::Invalid(format!("a token of {} bytes is too long for cookies", value.len())));
        }
        for (at, piece) in pieces.iter().enumerate() {
            let cookie = match (at, pieces.len()) {
                (0, 1) => format!("{name}={piece}"),
                (0, count) => format!("{name}={count}:{piece}"),
                _ => format!("{name}-{at}={piece}"),
            };
            self.append(response, &cookie);
        }
        Ok(())
    }

    pub(crate) fn clear(&self, response: &mut HeaderMap, name: &str) {
        self.append(response, &format!("{name}=; Max-Age=0"));
    }

    fn append(&self, response: &mut HeaderMap, cookie: &str) {
        if let Ok(mut value) = HeaderValue::try_from(format!("{cookie}; {}", self.attributes)) {
            value.set_sensitive(true);
            response.append(SET_COOKIE, value);
        }
    }
}

pub(crate) fn read(request: &HeaderMap, name: &str) -> Option<String> {
    let find = |wanted: &str| pairs(request).find(|(name, _)| *name == wanted).map(|(_, value)| value);
    let first = find(name).filter(|value| !value.is_empty())?;
    let Some((count, first)) = first.split_once(':') else { return Some(first.to_owned()) };
    let count = count.parse().ok().filter(|count| *count <= MAX_PIECES)?;
    [Some(first)].into_iter().chain((1..count).map(|at| find(&format!("{name}-{at}")))).collect()
}

/// Another site's cookie on the same domain may not be text, and must not hide ours.
fn pairs(request: &HeaderMap) -> impl Iterator<Item = (&str, &str)> {
    let cookies = request.get_all(COOKIE).into_iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    cookies.filter_map(|cookie| str::from_utf8(cookie).ok()?.trim().split_once('='))
}

/// The address that a request came to, or else the first of ours.
pub(crate) fn home_url<'a>(snapshot: &'a Snapshot, request: &HeaderMap) -> Option<&'a str> {
    own_url(snapshot, request).or(snapshot.access().urls().next())
}

/// Which of `url` and `additionalUrls` a request came to.
fn own_url<'a>(snapshot: &'a Snapshot, request: &HeaderMap) -> Option<&'a str> {
    let host = request.get(HOST)?.to_str().ok()?;
    let is_at_host = |url: Url| url[Position::BeforeHost..Position::AfterPort].eq_ignore_ascii_case(host);
    snapshot.access().urls().find(|url| Url::parse(url).is_ok_and(is_at_host))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(cookies: &[u8]) -> HeaderMap {
        HeaderMap::from_iter([(COOKIE, HeaderValue::from_bytes(cookies).unwrap())])
    }

    #[test]
    fn a_value_of_any_length_comes_back_whole() {
        for length in [1, PIECE_BYTES, PIECE_BYTES + 1, PIECE_BYTES * MAX_PIECES] {
            let (value, mut response) = ("abcdefg".repeat(length)[..length].to_owned(), HeaderMap::new());
            Jar::new("/argo", true).set(&mut response, SESSION, &value).unwrap();
            let lines: Vec<_> = response.values().map(|line| line.to_str().unwrap()).collect();
            assert!(lines.iter().all(|line| line.len() < 4096 && line.ends_with("HttpOnly; Secure")));
            let sent: Vec<_> = lines.iter().map(|line| line.split_once(';').unwrap().0).collect();
            assert_eq!(read(&request(sent.join("; ").as_bytes()), SESSION), Some(value));
        }
    }

    #[test]
    fn broken_pieces_are_no_token_and_strangers_cookies_no_obstacle() {
        for cookies in ["argocd.token=", "argocd.token=2:a", "argocd.token=99999999999:a", "argocd.token=x:a"] {
            assert_eq!(read(&request(cookies.as_bytes()), SESSION), None, "{cookies}");
        }
        assert_eq!(read(&request(b"other=\xff; argocd.token=a"), SESSION).as_deref(), Some("a"));
    }
}
