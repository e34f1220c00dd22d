//! The kinds of Kubernetes itself that take more than a table, with Argo CD's verdicts.

mod pod;
mod workloads;

use serde_json::Value;
use trueup_model::{Health, HealthStatus};
use trueup_object::{ObjectExt, json};

pub(crate) use self::workloads::replicas_rolling;
use crate::Check;
use crate::status::{Condition, healthy, progressing, true_condition};

pub(crate) fn check(group: &str, kind: &str) -> Option<Check> {
    Some(match (group, kind) {
        ("", "Pod") => pod::health,
        ("apps", "DaemonSet") => workloads::daemon_set,
        ("apps", "Deployment") => workloads::deployment,
        ("apps", "ReplicaSet") => workloads::replica_set,
        ("apps", "StatefulSet") => workloads::stateful_set,
        ("autoscaling", "HorizontalPodAutoscaler") => autoscaler,
        ("batch", "CronJob") => cron_job,
        ("batch", "Job") => job,
        _ => return None,
    })
}

/// Only conditions that are true count: a Job that was resumed keeps `Suspended=False` while it runs.
fn job(job: &Value) -> Health {
    [("Failed", HealthStatus::Degraded), ("Complete", HealthStatus::Healthy), ("Suspended", HealthStatus::Suspended)]
        .into_iter()
        .find_map(|(kind, status)| Some(true_condition(job, kind)?.verdict(status)))
        .unwrap_or_else(|| progressing("Waiting for the Job to finish"))
}

/// Never Progressing or Suspended, since either would hold up a sync until some later run.
fn cron_job(cron_job: &Value) -> Health {
    if cron_job["spec"]["suspend"] == true {
        return Health::new(HealthStatus::Healthy, "The CronJob is suspended");
    }
    if !cron_job.list_at(&["status", "active"]).is_empty() {
        return Health::new(HealthStatus::Healthy, "A Job is running");
    }
    // The API server writes both in UTC to the second, so their text sorts as time does.
    let [scheduled, succeeded] = ["lastScheduleTime", "lastSuccessfulTime"].map(|at| cron_job.text_at(&["status", at]));
    if !succeeded.is_empty() && succeeded < scheduled {
        return Health::new(HealthStatus::Degraded, format!("The run scheduled for {scheduled} did not succeed"));
    }
    healthy()
}

fn autoscaler(autoscaler: &Value) -> Health {
    // Version 1 has no field for conditions.
    let annotated: Vec<Value> = autoscaler
        .annotation("autoscaling.alpha.kubernetes.io/conditions")
        .and_then(|text| json::parse(text.as_bytes()).ok())
        .unwrap_or_default();
    let conditions = || autoscaler.list_at(&["status", "conditions"]).iter().chain(&annotated).map(Condition);
    let is_failure = |condition: &Condition<'_>| match (condition.kind(), condition.reason()) {
        ("AbleToScale", "FailedGetScale" | "FailedUpdateScale") => true,
        ("ScalingActive", "InvalidSelector" | "FailedComputeMetricsReplicas") => true,
        ("ScalingActive", reason) => {
            let source = reason.strip_prefix("FailedGet").and_then(|rest| rest.strip_suffix("Metric"));
            matches!(source, Some("Resource" | "Object" | "Pods" | "External"))
        }
        _ => false,
    };
    let is_scaling =
        |condition: &Condition<'_>| matches!(condition.kind(), "AbleToScale" | "ScalingLimited") && condition.is_true();
    match (conditions().find(is_failure), conditions().find(is_scaling)) {
        (Some(failure), _) => failure.verdict(HealthStatus::Degraded),
        (None, Some(scaling)) => scaling.verdict(HealthStatus::Healthy),
        (None, None) => progressing("Waiting for the autoscaler's first decision"),
    }
}
