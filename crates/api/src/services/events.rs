//! The Kubernetes Events about one object.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use trueup_cluster::{Cluster, Resource};

use crate::{Json, Reply};

/// Those whose fields, such as `involvedObject.uid`, have these values.
pub(super) async fn list(cluster: &Cluster, namespace: &str, fields: &[(&str, &str)]) -> Reply {
    let escaped = |value: &str| value.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
    let selector =
        fields.iter().map(|(field, value)| format!("{field}={}", escaped(value))).collect::<Vec<_>>().join(",");
    let (path, selector) =
        (Resource::EVENTS.collection_path(namespace), utf8_percent_encode(&selector, NON_ALPHANUMERIC));
    Ok(Json::raw(cluster.get_path(&format!("{path}?fieldSelector={selector}")).await?))
}
