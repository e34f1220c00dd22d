//! `/api/dex`: Argo CD's Dex has no address of its own, and is reached through the API server.

use bytes::Bytes;
use http::{HeaderMap, Request, Response};

use super::{browser::within, provider::send};
use crate::{AccessError, Logins};

/// Those that concern one connection, or the encoding of a body that is passed on decoded.
const NOT_PASSED_ON: [&str; 11] = [
    "accept-encoding",
    "connection",
    "content-encoding",
    "content-length",
    "host",
    "keep-alive",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

impl Logins {
    /// `below` is the request's path and query after `/api/dex`.
    pub async fn relay_to_dex(&self, below: &str, request: Request<Bytes>) -> Result<Response<Bytes>, AccessError> {
        let snapshot = self.snapshot();
        let sso = snapshot.sso()?;
        let issuer = sso.settings.connection.issuer.as_str();
        let address = within([issuer].into_iter(), issuer, &format!("{issuer}{below}"));
        let address = address.filter(|_| sso.settings.dex.is_some());
        let address = address.ok_or_else(|| AccessError::NotFound("there is no Dex at this address".to_owned()))?;

        let failed = |problem: String| AccessError::Unavailable(sso.provider.explain(&problem));
        let (mut head, body) = request.into_parts();
        strip(&mut head.headers);
        let onward = sso.provider.request(head.method, &address).map_err(failed)?.headers(head.headers).body(body);
        let (mut head, body) = send(onward).await.map_err(failed)?.into_parts();
        strip(&mut head.headers);
        let mut response = Response::new(body);
        (*response.status_mut(), *response.headers_mut()) = (head.status, head.headers);
        Ok(response)
    }
}

fn strip(headers: &mut HeaderMap) {
    NOT_PASSED_ON.iter().for_each(|name| drop(headers.remove(*name)));
}
