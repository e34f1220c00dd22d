//! Counts the requests that an API server has answered.

use std::collections::BTreeMap;

use http::Method;
use trueup_object::SmolStr;

/// Holds no name or namespace, so there are few of them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RequestKind {
    pub verb: &'static str,
    /// Such as `deployments`. Empty for discovery and the like.
    pub plural: SmolStr,
    pub status: u16,
}

pub type RequestCounts = BTreeMap<RequestKind, u64>;

/// The plural and the namespace in a request's target, and whether it names no object.
pub(crate) fn collection_of(target: &str) -> (&str, &str, bool) {
    let segments: Vec<_> = target.split('?').next().unwrap_or_default().split('/').skip(1).collect();
    let below_version = match segments.as_slice() {
        ["api", _, rest @ ..] | ["apis", _, _, rest @ ..] => rest,
        _ => &[],
    };
    match below_version {
        ["namespaces", namespace, plural, rest @ ..] => (plural, namespace, rest.is_empty()),
        [plural, rest @ ..] => (plural, "", rest.is_empty()),
        [] => ("", "", false),
    }
}

impl RequestKind {
    pub(crate) fn of(method: &Method, target: &str, status: u16) -> Self {
        let ((plural, _, is_collection), query) = (collection_of(target), target.split_once('?').unwrap_or_default().1);
        let verb = match *method {
            Method::POST => "Create",
            Method::PUT => "Update",
            Method::PATCH => "Patch",
            Method::DELETE => "Delete",
            _ if query.split('&').any(|pair| pair.starts_with("watch=")) => "Watch",
            _ if is_collection => "List",
            _ => "Get",
        };
        Self { verb, plural: plural.into(), status }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_known_by_its_verb_and_resource() {
        for (method, path, verb, plural) in [
            (Method::GET, "/version", "Get", ""),
            (Method::GET, "/openapi/v3/apis/apps/v1", "Get", ""),
            (Method::GET, "/api/v1/namespaces/shop", "Get", "namespaces"),
            (Method::GET, "/api/v1/namespaces/shop/pods?limit=500", "List", "pods"),
            (Method::GET, "/apis/apps/v1/deployments?watch=true", "Watch", "deployments"),
            (Method::PATCH, "/apis/apps/v1/namespaces/shop/deployments/web/status", "Patch", "deployments"),
        ] {
            assert_eq!(RequestKind::of(&method, path, 200), RequestKind { verb, plural: plural.into(), status: 200 });
        }
    }
}
