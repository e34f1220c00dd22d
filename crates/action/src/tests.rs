use serde_json::{Value, json};

use crate::{ActionError, Arguments, Effect, built_in, scripted};

const NOW: &str = "2030-01-02T03:04:05Z";

fn object(kind: &str, spec: Value, status: Value) -> Value {
    let api_version = match kind {
        "Job" | "CronJob" => "batch/v1",
        "Rollout" => "argoproj.io/v1alpha1",
        _ => "apps/v1",
    };
    let metadata = json!({"name": "web", "namespace": "shop", "uid": "u1"});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec, "status": status})
}

fn run(name: &str, object: &Value, replicas: &str) -> Result<Effect, ActionError> {
    let arguments = Arguments::from([("replicas".into(), replicas.into())]);
    built_in::run(name, object, &arguments, "2030-01-02T03:04:05.678Z".parse().unwrap())
}

#[test]
fn what_is_enabled_follows_the_objects_state() {
    let canary = json!({"strategy": {"canary": {"steps": [{"pause": {}}]}}});
    let waiting = json!({"currentPodHash": "b", "stableRS": "a", "currentStepIndex": 0, "pauseConditions": [{}]});
    let aborted = json!({"currentPodHash": "b", "stableRS": "a", "abort": true});
    for (kind, spec, status, enabled) in [
        ("Deployment", json!({}), json!({}), "restart scale pause"),
        ("Deployment", json!({"paused": true}), json!({}), "restart scale resume"),
        ("StatefulSet", json!({}), json!({}), "restart scale"),
        ("DaemonSet", json!(7), json!(null), "restart"),
        ("ReplicaSet", json!({}), json!({}), ""),
        ("CronJob", json!({}), json!({}), "create-job suspend"),
        ("CronJob", json!({"suspend": true}), json!({}), "create-job resume"),
        ("Job", json!({}), json!({}), "suspend terminate"),
        ("Job", json!({}), json!({"conditions": [{"type": "Complete", "status": "True"}]}), ""),
        ("Rollout", canary.clone(), json!({"currentPodHash": "a", "stableRS": "a"}), "restart pause"),
        ("Rollout", canary, waiting, "restart pause resume promote-full skip-current-step abort"),
        ("Rollout", json!({}), aborted, "restart pause promote-full retry"),
    ] {
        let object = object(kind, spec, status);
        let found: Vec<_> = built_in::offers(&object).filter(|offer| !offer.disabled).map(|offer| offer.name).collect();
        assert_eq!(found.join(" "), enabled, "{object}");
    }
}

#[test]
fn each_patch_holds_only_what_the_action_changes() {
    let restarted = json!({"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": NOW}}}});
    let (plain, paused) = (json!({}), json!({"paused": true}));
    let steps = |count| json!({"strategy": {"canary": {"steps": vec![json!({}); count]}}});
    for (kind, spec, action, patch) in [
        ("DaemonSet", &plain, "restart", json!({"spec": restarted})),
        ("StatefulSet", &plain, "scale", json!({"spec": {"replicas": 0}})),
        ("Deployment", &plain, "pause", json!({"spec": {"paused": true}})),
        ("Deployment", &paused, "resume", json!({"spec": {"paused": null}})),
        ("CronJob", &plain, "suspend", json!({"spec": {"suspend": true}})),
        ("Job", &plain, "resume", json!({"spec": {"suspend": false}})),
        ("Job", &plain, "terminate", json!({"spec": {"activeDeadlineSeconds": 1, "suspend": false}})),
        ("Rollout", &plain, "restart", json!({"spec": {"restartAt": NOW}})),
        ("Rollout", &plain, "resume", json!({"status": {"pauseConditions": null}})),
        ("Rollout", &paused, "promote-full", json!({"spec": {"paused": false}, "status": {"promoteFull": true}})),
        ("Rollout", &plain, "abort", json!({"status": {"abort": true}})),
        ("Rollout", &plain, "retry", json!({"status": {"abort": false}})),
        (
            "Rollout",
            &steps(2),
            "skip-current-step",
            json!({"status": {"currentStepIndex": 2, "pauseConditions": null}}),
        ),
        ("Rollout", &steps(1), "skip-current-step", json!({})),
    ] {
        let object = object(kind, spec.clone(), json!({"currentStepIndex": 1}));
        assert_eq!(run(action, &object, " 0 "), Ok(Effect::Patch(patch)), "{action} of a {kind}");
    }
}

#[test]
fn a_wrong_name_or_count_is_refused() {
    let deployment = object("Deployment", json!({}), json!({}));
    assert_eq!(run("abort", &deployment, "1"), Err(ActionError::Unknown));
    for replicas in ["", "-1", "1.5", "two", "2147483648"] {
        assert_eq!(run("scale", &deployment, replicas), Err(ActionError::Replicas));
    }
}

#[test]
fn a_job_that_is_run_now_belongs_to_its_cron_job() {
    let template = json!({"metadata": {"labels": {"team": "a"}}, "spec": {"backoffLimit": 2}});
    let cron_job = object("CronJob", json!({"jobTemplate": template}), json!({}));
    let metadata = json!({
        "generateName": "web-",
        "namespace": "shop",
        "labels": {"team": "a"},
        "annotations": {"cronjob.kubernetes.io/instantiate": "manual"},
        "ownerReferences": [{"apiVersion": "batch/v1", "kind": "CronJob", "name": "web", "uid": "u1", "controller": true}],
    });
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"backoffLimit": 2}});
    assert_eq!(run("create-job", &cron_job, ""), Ok(Effect::Create(job)));
}

#[test]
fn what_lua_blurs_is_not_taken_for_a_change() {
    let live = object("Deployment", json!({"id": 9007199254740993_u64, "list": [{"dir": {}}], "gone": 1}), json!({}));
    let mut edited = object("Deployment", json!({"id": 9007199254740992_u64, "list": [{"dir": []}]}), json!([]));
    edited["metadata"]["labels"] = json!([]);
    let patch = json!({"metadata": {"labels": {}}, "spec": {"gone": null}});
    assert_eq!(scripted::effects(edited, &live), Ok(vec![Effect::Patch(patch)]));
}

#[test]
fn a_script_may_create_and_patch_its_own_object_and_nothing_else() {
    let (live, job) = (object("Deployment", json!({}), json!({})), object("Job", json!({}), json!({})));
    let step = |operation: &str, resource: &Value| json!({"operation": operation, "resource": resource});
    assert_eq!(
        scripted::effects(json!([step("create", &job), step("patch", &live)]), &live),
        Ok(vec![Effect::Create(job.clone()), Effect::Patch(json!({}))])
    );
    let too_many = Value::Array(vec![step("create", &job); 101]);
    let wrong_steps = [step("patch", &job), step("delete", &live), step("create", &json!({})), json!(1)];
    for wrong in wrong_steps.map(|step| json!([step])).into_iter().chain([job, json!(null), too_many]) {
        assert!(scripted::effects(wrong.clone(), &live).is_err(), "{wrong}");
    }
}

#[test]
fn an_offer_may_be_an_empty_table() {
    let returned = json!({"open": [], "turn": {"disabled": true, "params": [{"name": "by", "default": 1}]}});
    assert_eq!(
        json!(scripted::offers(returned).unwrap()),
        json!([{"name": "open", "disabled": false}, {"name": "turn", "disabled": true, "params": [{"name": "by"}]}])
    );
    assert_eq!(scripted::offers(json!([])), Ok(Vec::new()));
    assert!(scripted::offers(json!({"open": {"disabled": "yes"}})).is_err());
    assert!(scripted::offers(json!(["open"])).is_err());
}
