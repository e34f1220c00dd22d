use trueup_model::HealthStatus::*;

use crate::{assess, expect, expect_conditions, object, with_conditions};

#[test]
fn a_deployment_is_healthy_when_only_new_and_available_replicas_are_left() {
    let with = |status: &str| format!("metadata: {{generation: 2}}, spec: {{replicas: 2}}, status: {{{status}}}");
    let late = "conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]";
    expect(
        "apps/Deployment",
        &[
            (Progressing, &with("")),
            (Progressing, &with("observedGeneration: 1, replicas: 2, updatedReplicas: 2, availableReplicas: 2")),
            (Progressing, &with("observedGeneration: 2, replicas: 2, updatedReplicas: 1, availableReplicas: 2")),
            (Progressing, &with("observedGeneration: 2, replicas: 3, updatedReplicas: 2, availableReplicas: 3")),
            (Progressing, &with("observedGeneration: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 1")),
            (Healthy, &with("observedGeneration: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 2")),
            (Degraded, &with(&format!("observedGeneration: 2, {late}"))),
            (Progressing, &with(&format!("observedGeneration: 1, {late}"))),
            (Suspended, "spec: {paused: true}"),
            (Unknown, "spec: {replicas: '2'}"),
        ],
    );
}

#[test]
fn a_stateful_set_updates_as_far_as_its_strategy_says() {
    let with = |strategy: &str, ready: u32| {
        format!(
            "spec: {{replicas: 3, updateStrategy: {{{strategy}}}}}, status: {{observedGeneration: 1, \
             readyReplicas: {ready}, updatedReplicas: 1, currentRevision: a, updateRevision: b}}"
        )
    };
    expect(
        "apps/StatefulSet",
        &[
            (Progressing, "spec: {replicas: 0}"),
            (Progressing, &with("type: OnDelete", 2)),
            (Healthy, &with("type: OnDelete", 3)),
            (Progressing, &with("type: RollingUpdate", 3)),
            (Progressing, &with("type: RollingUpdate, rollingUpdate: {partition: 1}", 3)),
            (Healthy, &with("type: RollingUpdate, rollingUpdate: {partition: 2}", 3)),
        ],
    );
}

#[test]
fn daemon_sets_and_replica_sets_count_their_pods() {
    let behind = "status: {desiredNumberScheduled: 2, updatedNumberScheduled: 1, numberAvailable: 2}";
    expect(
        "apps/DaemonSet",
        &[
            (Progressing, behind),
            (Healthy, &format!("spec: {{updateStrategy: {{type: OnDelete}}}}, {behind}")),
            (Healthy, "status: {desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 2}"),
        ],
    );
    expect(
        "apps/ReplicaSet",
        &[
            (Progressing, "spec: {replicas: 1}"),
            (Healthy, "spec: {replicas: 1}, status: {availableReplicas: 1}"),
            (Degraded, &with_conditions("ReplicaFailure=True")),
        ],
    );
}

#[test]
fn a_pod_that_is_meant_to_end_is_progressing_until_it_does() {
    let with = |policy: &str, status: &str| format!("spec: {{restartPolicy: {policy}}}, status: {{{status}}}");
    let no_image = "phase: Pending, containerStatuses: [{state: {waiting: {reason: ImagePullBackOff}}}]";
    let ready = "phase: Running, conditions: [{type: Ready, status: 'True'}]";
    let restarted = "phase: Running, containerStatuses: [{lastState: {terminated: {exitCode: 1}}}]";
    expect(
        "Pod",
        &[
            (Degraded, &with("Always", no_image)),
            (Progressing, &with("Never", no_image)),
            (Healthy, &with("Always", ready)),
            (Progressing, &with("OnFailure", ready)),
            (Degraded, &with("Always", restarted)),
            (Progressing, &with("Always", "phase: Running")),
            (Healthy, &with("Never", "phase: Succeeded")),
            (Degraded, &with("Never", "phase: Failed")),
            (Unknown, &with("Never", "phase: Unknown")),
        ],
    );
}

#[test]
fn a_job_that_was_resumed_is_progressing() {
    expect_conditions(
        "batch/Job",
        &[
            (Suspended, "Suspended=True"),
            (Progressing, "Suspended=False"),
            (Progressing, "FailureTarget=True"),
            (Healthy, "Suspended=False Complete=True"),
            (Degraded, "Failed=True"),
        ],
    );
}

#[test]
fn a_cron_job_is_degraded_only_between_a_failed_run_and_the_next() {
    let failed = "lastScheduleTime: '2026-01-02T00:00:00Z', lastSuccessfulTime: '2026-01-01T00:00:09Z'";
    expect(
        "batch/CronJob",
        &[
            (Healthy, "status: {}"),
            (Degraded, &format!("status: {{{failed}}}")),
            (Healthy, &format!("status: {{{failed}, active: [{{name: next}}]}}")),
            (Healthy, &format!("spec: {{suspend: true}}, status: {{{failed}}}")),
        ],
    );
}

#[test]
fn an_autoscaler_is_read_in_both_versions() {
    let kind = "autoscaling/HorizontalPodAutoscaler";
    expect_conditions(
        kind,
        &[(Healthy, "AbleToScale=True"), (Degraded, "AbleToScale=True ScalingActive=False/FailedGetResourceMetric")],
    );
    let annotation = r#"autoscaling.alpha.kubernetes.io/conditions: '[{"type": "AbleToScale", "status": "True"}]'"#;
    expect(kind, &[(Progressing, ""), (Healthy, &format!("metadata: {{annotations: {{{annotation}}}}}"))]);
}

#[test]
fn addresses_volumes_and_definitions_are_waited_for() {
    let address = "status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}";
    let balancer = "spec: {type: LoadBalancer}";
    expect("Service", &[(Healthy, ""), (Progressing, balancer), (Healthy, &format!("{balancer}, {address}"))]);
    expect("networking.k8s.io/Ingress", &[(Progressing, "status: {loadBalancer: {}}"), (Healthy, address)]);
    expect("PersistentVolumeClaim", &[(Progressing, "status: {phase: Pending}"), (Degraded, "status: {phase: Lost}")]);
    expect_conditions(
        "apiextensions.k8s.io/CustomResourceDefinition",
        &[
            (Progressing, "NamesAccepted=True Established=False/Installing"),
            (Healthy, "NamesAccepted=True Established=True"),
            (Degraded, "NamesAccepted=False Established=False/NotAccepted"),
        ],
    );
}

#[test]
fn whatever_is_being_deleted_is_progressing_unless_it_is_a_held_hook() {
    let held_by = |finalizer: &str| {
        let done = with_conditions("Complete=True");
        format!("metadata: {{deletionTimestamp: '2026-01-01T00:00:00Z', finalizers: [{finalizer}]}}, {done}")
    };
    expect("ConfigMap", &[(Progressing, &held_by("a.invalid/wait"))]);
    expect(
        "batch/Job",
        &[(Progressing, &held_by("a.invalid/wait")), (Healthy, &held_by("argocd.argoproj.io/hook-finalizer"))],
    );
}

#[test]
fn a_kind_with_no_check_has_health_only_by_the_generic_check() {
    let kind = "shop.invalid/Till";
    assert_eq!(assess(kind, &with_conditions("Ready=True")), None);
    for (status, fields) in [
        (None, "data: {a: b}"),
        (Some(Healthy), &with_conditions("Ready=True")),
        (Some(Progressing), &with_conditions("Ready=False")),
        (Some(Progressing), &with_conditions("Ready=True Reconciling=True")),
        (Some(Degraded), &with_conditions("Ready=False Stalled=True")),
        (Some(Progressing), "metadata: {generation: 2}, status: {observedGeneration: 1}"),
        (Some(Healthy), "metadata: {generation: 2}, status: {observedGeneration: 2}"),
    ] {
        assert_eq!(trueup_health::assess(&object(kind, fields), true).map(|health| health.status), status, "{fields}");
    }
}
