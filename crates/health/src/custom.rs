//! Operators' kinds whose status no table can read, and the generic check for kinds that have none.

mod rollout;

use serde_json::Value;
use trueup_model::{Health, HealthStatus};
use trueup_object::ObjectExt;

use crate::status::{UNOBSERVED, condition, healthy, is_stale, progressing, short_of, true_condition};
use crate::{Check, table};

const PROMOTER: &str = "promoter.argoproj.io";

pub(crate) fn check(group: &str, kind: &str) -> Option<Check> {
    Some(match (group, kind) {
        ("argoproj.io", "Rollout") => rollout::health,
        ("opentelemetry.io", "OpenTelemetryCollector") => collector,
        (PROMOTER, "ChangeTransferPolicy") => |policy| promotion(policy, std::slice::from_ref(&policy["status"])),
        (PROMOTER, "PromotionStrategy") => {
            |strategy| promotion(strategy, strategy.list_at(&["status", "environments"]))
        }
        ("sparkoperator.k8s.io", "SparkApplication") => spark,
        _ => return None,
    })
}

/// `None` for an object that reports none of these, such as a ConfigMap: it would be Progressing for ever.
pub(crate) fn generic(object: &Value) -> Option<Health> {
    let ready = condition(object, "Ready");
    if is_stale(object) || ready.is_some_and(|ready| ready.is_stale(object)) {
        return Some(progressing(UNOBSERVED));
    }
    if let Some(stalled) = true_condition(object, "Stalled") {
        return Some(stalled.verdict(HealthStatus::Degraded));
    }
    // Many operators set Ready to False while they work, so only Stalled is taken for a failure.
    match true_condition(object, "Reconciling").or(ready) {
        Some(ready) if ready.kind() == "Ready" && ready.is_true() => Some(ready.verdict(HealthStatus::Healthy)),
        Some(busy) => Some(busy.verdict(HealthStatus::Progressing)),
        None => object["status"]["observedGeneration"].is_i64().then(healthy),
    }
}

/// The collector reports only text such as "2/3", and nothing as a sidecar.
fn collector(collector: &Value) -> Health {
    if collector["spec"]["mode"] == "sidecar" {
        return healthy();
    }
    let counts = collector.text_at(&["status", "scale", "statusReplicas"]).split_once('/');
    match counts.and_then(|(ready, all)| Some((ready.parse().ok()?, all.parse().ok()?))) {
        None => progressing("Waiting for the operator to report replicas"),
        Some((0, all @ 1..)) => Health::new(HealthStatus::Degraded, format!("None of {all} replicas is ready")),
        Some((ready, all)) => short_of(ready, all, "replicas are ready").unwrap_or_else(healthy),
    }
}

/// On top of the group's rules, each environment must run the commit that is proposed for it.
fn promotion(object: &Value, environments: &[Value]) -> Health {
    let reconciled = table::rules_for(PROMOTER, object.kind()).map_or_else(healthy, |rules| rules.judge(object));
    if reconciled.status != HealthStatus::Healthy {
        return reconciled;
    }
    let promoting = environments.iter().find_map(|environment| {
        match ["active", "proposed"].map(|side| environment.text_at(&[side, "dry", "sha"])) {
            ["", _] | [_, ""] => Some(progressing("Waiting for the active and proposed commits to be known")),
            [active, proposed] => {
                (active != proposed).then(|| progressing(format!("Promoting {proposed} over {active}")))
            }
        }
    });
    promoting.unwrap_or(reconciled)
}

fn spark(application: &Value) -> Health {
    let state = application.at(&["status", "applicationState"]);
    match state.text_at(&["state"]) {
        "" => progressing("Waiting for the application to be submitted"),
        "COMPLETED" => healthy(),
        "RUNNING" => {
            let executors = application["status"]["executorState"].as_object().into_iter().flat_map(|map| map.values());
            let running = executors.filter(|state| *state == "RUNNING").count() as i64;
            short_of(running, needed_executors(&application["spec"]), "executors are running").unwrap_or_else(healthy)
        }
        name @ ("FAILED" | "SUBMISSION_FAILED") => {
            Health::new(HealthStatus::Degraded, state["errorMessage"].as_str().unwrap_or(name))
        }
        "SUSPENDED" => Health::new(HealthStatus::Suspended, "The application is suspended"),
        name => progressing(format!("The application is {name}")),
    }
}

/// Dynamic allocation, which can be turned on in three places, replaces the count with a minimum.
fn needed_executors(spec: &Value) -> i64 {
    if spec["dynamicAllocation"]["enabled"] == true {
        return spec["dynamicAllocation"]["minExecutors"].as_i64().unwrap_or_default();
    }
    let setting =
        |prefix: &str, name: &str| spec["sparkConf"].text_at(&[&format!("{prefix}.dynamicAllocation.{name}")]);
    match ["spark", "spark.streaming"].into_iter().find(|prefix| setting(prefix, "enabled") == "true") {
        Some(prefix) => setting(prefix, "minExecutors").parse().unwrap_or_default(),
        None => spec["executor"]["instances"].as_i64().unwrap_or_default(),
    }
}
