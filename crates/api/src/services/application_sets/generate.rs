//! Tries a set out. It is not stored, so it may draw only on what its project and its caller may use.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use trueup_fleet::Generated;
use trueup_model::names;
use trueup_store::Config;

use super::draft::Draft;
use crate::{
    ApiError, Call, Json, Reply,
    services::{clusters, queue::Queue},
};

/// Each can hold as many apps as a fleet has.
static TRIALS: Queue = Queue::new("trials of ApplicationSets", 8);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct GenerateRequest {
    application_set: Value,
}

pub(super) async fn generate(call: Call, request: GenerateRequest) -> Reply {
    let apps = apps(&call, &Draft::permitted(&call, &request.application_set).await?).await?;
    // One at a time, as a value is many times the size of its text.
    let texts: Vec<_> = apps.iter().map(|app| app.to_value().to_string()).collect();
    Ok(Json::raw(format!(r#"{{"applications":[{}]}}"#, texts.join(","))))
}

pub(super) async fn dry_run(call: &Call, mut draft: Draft) -> Reply {
    let (group, version) = trueup_object::split_api_version(names::API_VERSION);
    let resource = |app: &Generated| {
        let (namespace, name) = (&app.metadata.namespace, &app.metadata.name);
        json!({"group": group, "version": version, "kind": "Application", "namespace": namespace, "name": name})
    };
    let apps = apps(call, &draft).await?;
    draft.object["status"] = json!({"resources": apps.iter().map(resource).collect::<Value>()});
    Json::of(&draft.object)
}

async fn apps(call: &Call, draft: &Draft) -> Result<Vec<Generated>, ApiError> {
    let mut inputs = call.api.fleet.inputs();
    inputs.config = without_foreign_clusters(call, inputs.config, draft.set.project());
    let generated = TRIALS.run(trueup_fleet::generate(&draft.set.metadata, &draft.spec, &inputs)).await?;
    generated.map_err(|error| ApiError::invalid(format!("cannot generate the Applications: {error}")))
}

fn without_foreign_clusters(call: &Call, config: Arc<Config>, project: &str) -> Arc<Config> {
    let all = config.clusters.iter().cloned().zip(config.cluster_secrets.iter().cloned());
    let shown = all
        .filter(|(cluster, _)| ["", project].contains(&cluster.project.as_str()) || clusters::may_read(call, cluster));
    let (clusters, cluster_secrets) = shown.unzip();
    Arc::new(Config { clusters, cluster_secrets, ..Config::clone(&config) })
}
