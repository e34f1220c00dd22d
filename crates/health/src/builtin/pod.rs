//! Pods. One that is meant to end, such as a hook's, is Progressing until it does, whatever its containers go through.

use serde_json::Value;
use trueup_model::{Health, HealthStatus};
use trueup_object::ObjectExt;

use crate::status::{conditions, progressing, true_condition};

pub(super) fn health(pod: &Value) -> Health {
    let keeps_running = !matches!(pod.text_at(&["spec", "restartPolicy"]), "Never" | "OnFailure");
    if keeps_running && let Some(causes) = stuck_containers(pod) {
        return Health::new(HealthStatus::Degraded, causes);
    }
    let said = pod.text_at(&["status", "message"]);
    match pod.text_at(&["status", "phase"]) {
        "Succeeded" => Health::new(HealthStatus::Healthy, said),
        "Failed" if said.is_empty() => Health::new(HealthStatus::Degraded, failed_container(pod).unwrap_or_default()),
        "Failed" => Health::new(HealthStatus::Degraded, said),
        "Running" if keeps_running => serving(pod),
        "Running" => progressing(said),
        "Pending" => progressing(obstacle(pod)),
        _ if said.is_empty() => Health::new(HealthStatus::Unknown, "No node has reported on the Pod"),
        _ => Health::new(HealthStatus::Unknown, said),
    }
}

fn serving(pod: &Value) -> Health {
    if true_condition(pod, "Ready").is_some() {
        return Health::new(HealthStatus::Healthy, pod.text_at(&["status", "message"]));
    }
    containers(pod)
        .iter()
        .find_map(|container| ending(container, "lastState"))
        .map_or_else(|| progressing(obstacle(pod)), |cause| Health::new(HealthStatus::Degraded, cause))
}

fn containers(pod: &Value) -> &[Value] {
    pod.list_at(&["status", "containerStatuses"])
}

fn stuck_containers(pod: &Value) -> Option<String> {
    let causes: Vec<&str> = containers(pod)
        .iter()
        .filter_map(|container| {
            let waiting = container.at(&["state", "waiting"]);
            let reason = waiting.text_at(&["reason"]);
            let is_stuck = reason.starts_with("Err") || reason.ends_with("Error") || reason.ends_with("BackOff");
            is_stuck.then(|| waiting["message"].as_str().unwrap_or(reason))
        })
        .collect();
    (!causes.is_empty()).then(|| causes.join(", "))
}

fn failed_container(pod: &Value) -> Option<String> {
    let all = pod.list_at(&["status", "initContainerStatuses"]).iter().chain(containers(pod));
    all.filter(|container| container.at(&["state", "terminated", "exitCode"]) != 0)
        .find_map(|container| ending(container, "state"))
}

/// How a container ended, by its `state` or its `lastState`.
fn ending(container: &Value, state: &str) -> Option<String> {
    let ended = Some(container.at(&[state, "terminated"])).filter(|ended| ended.is_object())?;
    let name = container.text_at(&["name"]);
    Some(match (ended.text_at(&["message"]), ended.text_at(&["reason"])) {
        ("", "OOMKilled") => format!("container {name:?} was OOMKilled"),
        ("", _) => format!("container {name:?} ended with exit code {}", ended["exitCode"]),
        (message, _) => message.to_owned(),
    })
}

/// What keeps the Pod from being ready, such as that no node fits.
fn obstacle(pod: &Value) -> &str {
    let unmet = conditions(pod).filter(|condition| !condition.is_true()).map(|condition| condition.message());
    [pod.text_at(&["status", "message"])].into_iter().chain(unmet).find(|text| !text.is_empty()).unwrap_or_default()
}
