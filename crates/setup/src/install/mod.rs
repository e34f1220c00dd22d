//! Creates whatever a cluster lacks of an installation.

mod crds;
mod manifests;
mod omissions;
mod rights;
mod schema;
mod settings;
mod workload;

use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, sleep};
use trueup_cluster::{ApiError, Cluster, Resource, WriteOptions};
use trueup_model::names::API_VERSION;
use trueup_object::{GroupKind, ObjectExt};

pub use manifests::manifests;
pub use omissions::reason_to_omit;
pub use workload::Deployment;

const WRITER: WriteOptions = WriteOptions::by("trueup-install");
const SERVED_WITHIN: Duration = Duration::from_secs(60);
const ASK_EVERY: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Created,
    LeftAlone,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot {step} {kind} {name}")]
pub struct InstallError {
    step: &'static str,
    kind: String,
    name: String,
    source: ApiError,
}

/// Creates an object, such as one of the [`manifests`], unless it exists.
/// If it is a CRD, its kind is served when this returns.
pub async fn ensure(cluster: &Cluster, object: &Value) -> Result<Outcome, InstallError> {
    let failed =
        |step| move |source| InstallError { step, kind: object.kind().into(), name: object.name().into(), source };
    let resource = resource(object.api_version(), object.kind(), !object.namespace().is_empty());
    let existing = cluster.get(&resource, object.namespace(), object.name()).await.map_err(failed("look for"))?;
    let outcome = match existing {
        Some(_) => Outcome::LeftAlone,
        None => match cluster.create(&resource, object.namespace(), object, WRITER).await {
            Ok(_) => Outcome::Created,
            Err(error) if error.is_conflict() => Outcome::LeftAlone,
            Err(error) => return Err(failed("create")(error)),
        },
    };
    if object.group_kind() == GroupKind::CRD {
        served(cluster, object.text_at(&["spec", "names", "kind"])).await.map_err(failed("use"))?;
    }
    Ok(outcome)
}

/// Every kind in an installation has a regular plural.
fn resource(api_version: &str, kind: &str, namespaced: bool) -> Resource {
    let plural = format!("{}s", kind.to_lowercase()).into();
    Resource { api_version: api_version.into(), kind: kind.into(), plural, namespaced }
}

async fn served(cluster: &Cluster, kind: &str) -> Result<(), ApiError> {
    let path = resource(API_VERSION, kind, true).collection_path("") + "?limit=1";
    let deadline = Instant::now() + SERVED_WITHIN;
    loop {
        match cluster.get_path(&path).await {
            Err(error) if error.is_not_found() && Instant::now() < deadline => sleep(ASK_EVERY).await,
            answer => return answer.map(drop),
        }
    }
}
