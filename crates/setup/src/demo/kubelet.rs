//! Stands in for a kubelet: no container runs, and each Pod is reported as if all had gone well.

use std::convert::Infallible;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use trueup_cluster::{ApiError, Cluster, PatchType, WriteOptions};
use trueup_model::Time;
use trueup_object::{ObjectExt, json};

use crate::workloads::PODS;

const ROUND_EVERY: Duration = Duration::from_millis(250);

pub(super) async fn run(cluster: &Cluster) -> Infallible {
    loop {
        // A Pod that was missed is still Pending in the next round.
        let _ = start_pending_pods(cluster).await;
        tokio::time::sleep(ROUND_EVERY).await;
    }
}

async fn start_pending_pods(cluster: &Cluster) -> Result<(), ApiError> {
    let pending = cluster.get_path(&(PODS.collection_path("") + "?fieldSelector=status.phase%3DPending")).await?;
    for pod in json::parse::<Value>(&pending)?.list_at(&["items"]) {
        let path = PODS.path(pod.namespace(), pod.name()) + "/status";
        let change = json!({"status": status(pod, Timestamp::now().into())});
        let _ = cluster.patch_path(&path, (PatchType::Merge, &change), WriteOptions::by("kubelet")).await;
    }
    Ok(())
}

/// A Pod that is meant to end has succeeded, and any other is ready.
fn status(pod: &Value, now: Time) -> Value {
    let stays = pod.text_at(&["spec", "restartPolicy"]) == "Always";
    let (phase, ready, state) = if stays {
        ("Running", "True", json!({"running": {"startedAt": now}}))
    } else {
        ("Succeeded", "False", json!({"terminated": {"exitCode": 0, "reason": "Completed", "finishedAt": now}}))
    };
    let container = |spec: &Value| {
        json!({
            "name": spec["name"], "image": spec["image"], "imageID": "",
            "ready": stays, "restartCount": 0, "state": state,
        })
    };
    json!({
        "phase": phase,
        "startTime": now,
        "conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": now}],
        "containerStatuses": pod.list_at(&["spec", "containers"]).iter().map(container).collect::<Value>(),
    })
}
