//! The actions that need no script. Each does what the kind's own command line does.

use jiff::Timestamp;
use serde_json::{Value, json};
use trueup_object::ObjectExt;

use crate::{ActionError, Arguments, Effect, Offer, Parameter};

const REPLICAS: &str = "replicas";

struct Input<'a> {
    object: &'a Value,
    arguments: &'a Arguments,
    /// RFC 3339, in whole seconds.
    now: String,
}

struct Action {
    name: &'static str,
    parameters: &'static [&'static str],
    is_useful: fn(&Value) -> bool,
    effect: fn(&Input<'_>) -> Result<Effect, ActionError>,
}

const fn action(
    name: &'static str,
    is_useful: fn(&Value) -> bool,
    effect: fn(&Input<'_>) -> Result<Effect, ActionError>,
) -> Action {
    Action { name, parameters: &[], is_useful, effect }
}

const RESTART: Action = action("restart", always, |input| {
    let annotations = json!({"kubectl.kubernetes.io/restartedAt": input.now});
    spec(json!({"template": {"metadata": {"annotations": annotations}}}))
});
const SCALE: Action = Action { parameters: &[REPLICAS], ..action("scale", always, scale) };
const PAUSE: Action = action("pause", |it| !is_paused(it), |_| spec(json!({"paused": true})));
const SUSPEND: Action = action("suspend", |it| !is_suspended(it) && !has_ended(it), |_| spec(json!({"suspend": true})));
const UNSUSPEND: Action =
    action("resume", |it| is_suspended(it) && !has_ended(it), |_| spec(json!({"suspend": false})));

const DEPLOYMENT: &[Action] = &[RESTART, SCALE, PAUSE, action("resume", is_paused, |_| spec(json!({"paused": null})))];
const STATEFUL_SET: &[Action] = &[RESTART, SCALE];
const DAEMON_SET: &[Action] = &[RESTART];
const CRON_JOB: &[Action] = &[action("create-job", always, job_from_template), SUSPEND, UNSUSPEND];
const JOB: &[Action] = &[
    SUSPEND,
    UNSUSPEND,
    // A Job past its deadline loses its Pods and fails. The clock stands while it is suspended.
    action("terminate", |it| !has_ended(it), |_| spec(json!({"activeDeadlineSeconds": 1, "suspend": false}))),
];
const ROLLOUT: &[Action] = &[
    action("restart", always, |input| spec(json!({"restartAt": input.now}))),
    PAUSE,
    action(
        "resume",
        |it| is_paused(it) || !it.list_at(&["status", "pauseConditions"]).is_empty(),
        |input| unpaused(input, json!({"pauseConditions": null})),
    ),
    action("promote-full", is_updating, |input| unpaused(input, json!({"promoteFull": true}))),
    action("skip-current-step", |it| is_updating(it) && next_step(it).is_some(), skip_step),
    action("abort", |it| is_updating(it) && !is_aborted(it), |_| status(json!({"abort": true}))),
    action("retry", is_aborted, |_| status(json!({"abort": false}))),
];

fn actions_of(object: &Value) -> &'static [Action] {
    match (object.group(), object.kind()) {
        ("apps", "Deployment") => DEPLOYMENT,
        ("apps", "StatefulSet") => STATEFUL_SET,
        ("apps", "DaemonSet") => DAEMON_SET,
        ("batch", "CronJob") => CRON_JOB,
        ("batch", "Job") => JOB,
        ("argoproj.io", "Rollout") => ROLLOUT,
        _ => &[],
    }
}

pub fn offers(object: &Value) -> impl Iterator<Item = Offer> {
    actions_of(object).iter().map(|action| Offer {
        name: action.name.to_owned(),
        params: action.parameters.iter().map(|&name| Parameter { name: name.to_owned() }).collect(),
        disabled: !(action.is_useful)(object),
        ..Offer::default()
    })
}

pub fn run(name: &str, object: &Value, arguments: &Arguments, now: Timestamp) -> Result<Effect, ActionError> {
    let action = actions_of(object).iter().find(|action| action.name == name).ok_or(ActionError::Unknown)?;
    (action.effect)(&Input { object, arguments, now: format!("{now:.0}") })
}

fn spec(fields: Value) -> Result<Effect, ActionError> {
    Ok(Effect::Patch(json!({"spec": fields})))
}

fn status(fields: Value) -> Result<Effect, ActionError> {
    Ok(Effect::Patch(json!({"status": fields})))
}

fn always(_: &Value) -> bool {
    true
}

fn is_paused(object: &Value) -> bool {
    object["spec"]["paused"] == true
}

fn is_suspended(object: &Value) -> bool {
    object["spec"]["suspend"] == true
}

fn has_ended(job: &Value) -> bool {
    let is_end = |it: &Value| matches!(it.text_at(&["type"]), "Complete" | "Failed") && it["status"] == "True";
    job.list_at(&["status", "conditions"]).iter().any(is_end)
}

fn scale(input: &Input<'_>) -> Result<Effect, ActionError> {
    let wanted = input.arguments.get(REPLICAS).and_then(|text| text.trim().parse::<i32>().ok());
    spec(json!({"replicas": wanted.filter(|count| *count >= 0).ok_or(ActionError::Replicas)?}))
}

/// The owner puts the Job in the app's tree, and under the CronJob's history limits.
fn job_from_template(&Input { object, .. }: &Input<'_>) -> Result<Effect, ActionError> {
    let template = &object["spec"]["jobTemplate"];
    let owner = json!({
        "apiVersion": object.api_version(),
        "kind": object.kind(),
        "name": object.name(),
        "uid": object["metadata"]["uid"],
        "controller": true,
    });
    let metadata = json!({
        "generateName": format!("{}-", object.name()),
        "namespace": object.namespace(),
        "labels": template["metadata"]["labels"],
        "annotations": template["metadata"]["annotations"],
        "ownerReferences": [owner],
    });
    let mut job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": template["spec"]});
    job.set_annotation("cronjob.kubernetes.io/instantiate", "manual");
    Ok(Effect::Create(job))
}

fn is_updating(rollout: &Value) -> bool {
    rollout["status"]["currentPodHash"] != rollout["status"]["stableRS"]
}

fn is_aborted(rollout: &Value) -> bool {
    rollout["status"]["abort"] == true
}

fn next_step(rollout: &Value) -> Option<u64> {
    let steps = rollout.list_at(&["spec", "strategy", "canary", "steps"]).len() as u64;
    rollout["status"]["currentStepIndex"].as_u64().filter(|index| *index < steps).map(|index| index + 1)
}

fn skip_step(input: &Input<'_>) -> Result<Effect, ActionError> {
    match next_step(input.object) {
        Some(index) => status(json!({"currentStepIndex": index, "pauseConditions": null})),
        None => Ok(Effect::Patch(json!({}))),
    }
}

/// A Rollout that a person has paused does not move, whatever its status says.
fn unpaused(input: &Input<'_>, fields: Value) -> Result<Effect, ActionError> {
    if is_paused(input.object) {
        return Ok(Effect::Patch(json!({"spec": {"paused": false}, "status": fields})));
    }
    status(fields)
}
