//! Requests to an OCI registry, and the login that it asks for.

use std::collections::HashMap;

use http::{Method, StatusCode};
use reqwest::Response;
use serde::Deserialize;
use trueup_model::Confidential;

use super::Registry;
use crate::error::{Result, SourceError};

const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.oci.image.index.v1+json, */*";

#[derive(Clone, Default)]
pub(super) enum Login {
    #[default]
    None,
    /// The Secret's own password or token.
    Direct,
    Token(Confidential),
}

impl Registry<'_> {
    /// `path` is below the repository, as in `tags/list`.
    pub(super) async fn ask(self, method: Method, path: &str) -> Result<Response> {
        self.ask_at(method, format!("{}/{path}", self.base_url()?)).await
    }

    /// Logs in to the registry as a whole, since a repository of charts is only a prefix. A registry may turn a
    /// stranger away here and still serve it public charts.
    pub(crate) async fn greet(self) -> Result<()> {
        let route = &self.remote.route;
        let answer = self.ask_at(Method::GET, format!("{}/", self.registry_url())).await;
        match answer.and_then(|response| route.successful(response, "a registry")) {
            Err(SourceError::Denied { .. }) if !route.access.has_credentials() => Ok(()),
            answer => answer.map(drop),
        }
    }

    async fn ask_at(self, method: Method, url: String) -> Result<Response> {
        let route = &self.remote.route;
        let send = async |login: Login| {
            let request = self.remote.request(self.context, method.clone(), &url)?.header("accept", MANIFEST_TYPES);
            self.remote.count("oci");
            let request = match login {
                Login::None => request,
                Login::Direct => route.authorise(request),
                Login::Token(token) => request.bearer_auth(token.expose()),
            };
            route.send(request.header("accept-encoding", "identity")).await
        };
        let login = self.remote.oci.login.lock().clone();
        let response = send(login).await?;
        // After a redirect, the challenge is another server's, which must not be given our password.
        let is_ours = url::Url::parse(&url).is_ok_and(|url| url.origin() == response.url().origin());
        if response.status() != StatusCode::UNAUTHORIZED || !is_ours {
            return Ok(response);
        }
        let challenge = response.headers().get("www-authenticate").and_then(|value| value.to_str().ok());
        let login = match challenge.and_then(bearer_parameters) {
            Some(parameters) => Login::Token(self.token(&parameters).await?),
            None => Login::Direct,
        };
        *self.remote.oci.login.lock() = login.clone();
        send(login).await
    }

    fn base_url(self) -> Result<String> {
        let route = &self.remote.route;
        let is_name = |part: &str| {
            part.starts_with(char::is_alphanumeric)
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        if !route.url.path.split('/').all(is_name) {
            return Err(SourceError::InvalidUrl {
                url: route.shown(),
                problem: "its path is not an OCI repository's name",
            });
        }
        Ok(format!("{}/{}", self.registry_url(), route.url.path))
    }

    fn registry_url(self) -> String {
        let route = &self.remote.route;
        let scheme = if route.access.oci_over_http { "http" } else { "https" };
        let host = if route.url.authority == "docker.io" { "registry-1.docker.io" } else { &route.url.authority };
        format!("{scheme}://{host}/v2")
    }

    async fn token(self, challenge: &HashMap<String, &str>) -> Result<Confidential> {
        #[derive(Deserialize)]
        struct Issued {
            token: Option<String>,
            access_token: Option<String>,
        }
        let route = &self.remote.route;
        let is_safe = |realm: &&&str| realm.starts_with("https://") || route.access.oci_over_http;
        let realm = challenge.get("realm").filter(is_safe);
        let realm = realm.ok_or_else(|| route.unreadable("the registry names no HTTPS address to log in at"))?;
        let scope = (!route.url.path.is_empty()).then(|| format!("repository:{}:pull", route.url.path));
        let query = [("scope", scope.as_deref()), ("service", challenge.get("service").copied())];
        let request = route.authorise(self.remote.request(self.context, Method::GET, realm)?.query(&query));
        let issued: Issued = route.json(route.send(request).await?, "the registry's token").await?;
        issued
            .token
            .filter(|token| !token.is_empty())
            .or(issued.access_token)
            .map(Confidential::new)
            .ok_or_else(|| route.denied("no token was issued"))
    }
}

fn bearer_parameters(challenge: &str) -> Option<HashMap<String, &str>> {
    let (_, mut rest) = challenge.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))?;
    let mut parameters = HashMap::new();
    while let Some((name, after)) = rest.split_once('=') {
        let (after, end) = after.strip_prefix('"').map_or((after, ','), |quoted| (quoted, '"'));
        let (value, after) = after.split_once(end).unwrap_or((after, ""));
        parameters.insert(name.trim_matches([',', ' ']).to_ascii_lowercase(), value);
        rest = after;
    }
    Some(parameters)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_challenge_is_taken_apart() {
        let found =
            bearer_parameters(r#"Bearer scope="repository:a:pull,push", Realm="https://h/t?a=b",service=h"#).unwrap();
        assert_eq!(
            [found["scope"], found["realm"], found["service"]],
            ["repository:a:pull,push", "https://h/t?a=b", "h"]
        );
        assert!(bearer_parameters(r#"Basic realm="oci""#).is_none());
    }
}
