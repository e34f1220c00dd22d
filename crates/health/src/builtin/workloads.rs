//! The kinds that keep a number of Pods running.

use serde_json::Value;
use trueup_model::{Health, HealthStatus};
use trueup_object::ObjectExt;

use crate::status::{UNOBSERVED, condition, count, generation, healthy, progressing, short_of, true_condition};

pub(super) fn deployment(deployment: &Value) -> Health {
    if deployment["spec"]["paused"] == true {
        return Health::new(HealthStatus::Suspended, "Deployment is paused");
    }
    let past_deadline = || {
        condition(deployment, "Progressing").filter(|progress| progress.reason() == "ProgressDeadlineExceeded")?;
        let message = format!("Deployment {:?} exceeded its progress deadline", deployment.name());
        Some(Health::new(HealthStatus::Degraded, message))
    };
    malformed(deployment)
        .or_else(|| unobserved(deployment))
        .or_else(past_deadline)
        .or_else(|| replicas_rolling(deployment))
        .unwrap_or_else(healthy)
}

/// Progressing until every replica is of the new template and available.
pub(crate) fn replicas_rolling(workload: &Value) -> Option<Health> {
    let updated = count(workload, "updatedReplicas");
    let old = count(workload, "replicas").saturating_sub(updated);
    short_of(updated, wanted(workload), "replicas are updated")
        .or_else(|| (old > 0).then(|| progressing(format!("Waiting: {old} old replicas have not ended yet"))))
        .or_else(|| short_of(count(workload, "availableReplicas"), updated, "updated replicas are available"))
}

pub(super) fn replica_set(set: &Value) -> Health {
    malformed(set)
        .or_else(|| unobserved(set))
        .or_else(|| Some(true_condition(set, "ReplicaFailure")?.verdict(HealthStatus::Degraded)))
        .or_else(|| short_of(count(set, "availableReplicas"), wanted(set), "replicas are available"))
        .unwrap_or_else(healthy)
}

pub(super) fn daemon_set(set: &Value) -> Health {
    let nodes = count(set, "desiredNumberScheduled");
    malformed(set)
        .or_else(|| unobserved(set))
        .or_else(|| (update_strategy(set) == "OnDelete").then(healthy))
        .or_else(|| short_of(count(set, "updatedNumberScheduled"), nodes, "Pods are updated"))
        .or_else(|| short_of(count(set, "numberAvailable"), nodes, "updated Pods are available"))
        .unwrap_or_else(healthy)
}

pub(super) fn stateful_set(set: &Value) -> Health {
    malformed(set)
        .or_else(|| (count(set, "observedGeneration") == 0).then(|| progressing(UNOBSERVED)))
        .or_else(|| unobserved(set))
        .or_else(|| short_of(count(set, "readyReplicas"), wanted(set), "Pods are ready"))
        .or_else(|| stateful_update(set))
        .unwrap_or_else(healthy)
}

fn stateful_update(set: &Value) -> Option<Health> {
    let updated = count(set, "updatedReplicas");
    let rolling = set.at(&["spec", "updateStrategy", "rollingUpdate"]);
    match update_strategy(set) {
        "OnDelete" => None,
        // The Pods below a partition stay as they are, so the two revisions may never meet.
        "RollingUpdate" if rolling.is_object() => {
            short_of(updated, wanted(set).saturating_sub(rolling["partition"].as_i64()?), "Pods are updated")
        }
        _ => {
            let [current, next] = ["currentRevision", "updateRevision"].map(|field| set.text_at(&["status", field]));
            (current != next).then(|| progressing(format!("Waiting: {updated} Pods are at revision {next} so far")))
        }
    }
}

/// Here an absent `observedGeneration` counts as behind: these controllers always write it.
fn unobserved(workload: &Value) -> Option<Health> {
    (count(workload, "observedGeneration") < generation(workload)).then(|| progressing(UNOBSERVED))
}

/// A count written as text, which only a file can hold, would read as zero and make the workload look complete.
fn malformed(workload: &Value) -> Option<Health> {
    [["spec", "replicas"], ["status", "desiredNumberScheduled"]].into_iter().find_map(|path| {
        let count = workload.at(&path);
        let message = || format!("{} is not a whole number", path.join("."));
        (!count.is_null() && !count.is_i64()).then(|| Health::new(HealthStatus::Unknown, message()))
    })
}

fn wanted(workload: &Value) -> i64 {
    workload["spec"]["replicas"].as_i64().unwrap_or_default()
}

fn update_strategy(workload: &Value) -> &str {
    workload.text_at(&["spec", "updateStrategy", "type"])
}
