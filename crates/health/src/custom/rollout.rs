//! Argo Rollouts. Controllers since version 1.0 publish a verdict as the phase; for older ones it is worked out.

use serde_json::Value;
use trueup_model::{Health, HealthStatus};
use trueup_object::ObjectExt;

use crate::builtin::replicas_rolling;
use crate::status::{UNOBSERVED, conditions, generation, healthy, progressing};

pub(super) fn health(rollout: &Value) -> Health {
    if is_unobserved(rollout) {
        return progressing(UNOBSERVED);
    }
    let status = match rollout.text_at(&["status", "phase"]) {
        "" => return without_phase(rollout),
        "Healthy" => HealthStatus::Healthy,
        "Paused" => HealthStatus::Suspended,
        "Degraded" => HealthStatus::Degraded,
        _ => HealthStatus::Progressing,
    };
    Health::new(status, rollout.text_at(&["status", "message"]))
}

/// Generations are text here. Old controllers wrote a hash instead, which cannot be behind.
fn is_unobserved(rollout: &Value) -> bool {
    let number = |value: &Value| value.as_i64().or_else(|| value.as_str()?.parse().ok());
    let is_behind = |field: &str, wanted: Option<i64>| {
        number(&rollout["status"][field]).zip(wanted).is_some_and(|(observed, wanted)| observed < wanted)
    };
    let workload = number(rollout.at(&["metadata", "annotations", "rollout.argoproj.io/workload-generation"]));
    rollout["status"]["observedGeneration"].is_null()
        || is_behind("observedGeneration", Some(generation(rollout)))
        || (rollout["spec"]["workloadRef"].is_object() && is_behind("workloadObservedGeneration", workload))
}

fn without_phase(rollout: &Value) -> Health {
    let failure = conditions(rollout).find(|condition| {
        (condition.kind() == "InvalidSpec" && condition.is_true())
            || matches!(condition.reason(), "RolloutAborted" | "ProgressDeadlineExceeded")
    });
    if let Some(failure) = failure {
        return failure.verdict(HealthStatus::Degraded);
    }
    if rollout["spec"]["paused"] == true || !rollout.list_at(&["status", "pauseConditions"]).is_empty() {
        return Health::new(HealthStatus::Suspended, "The rollout is paused");
    }
    replicas_rolling(rollout).or_else(|| unpromoted(rollout)).unwrap_or_else(healthy)
}

/// All replicas can be new and available while traffic, or an analysis, has yet to accept them.
fn unpromoted(rollout: &Value) -> Option<Health> {
    let status = &rollout["status"];
    let promoted = [&status["stableRS"], &status["canary"]["stableRS"], &status["blueGreen"]["activeSelector"]];
    let mut hashes = promoted.into_iter().filter_map(Value::as_str).filter(|hash| !hash.is_empty()).peekable();
    let is_promoted = hashes.peek().is_some() && hashes.all(|hash| status["currentPodHash"] == hash);
    (!is_promoted).then(|| progressing("Waiting for the new version to be promoted"))
}
