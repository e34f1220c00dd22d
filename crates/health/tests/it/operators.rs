use trueup_model::HealthStatus::*;

use crate::{assess, expect, expect_conditions};

#[test]
fn a_family_covers_its_subgroups_and_nothing_that_only_ends_alike() {
    let has_check = |kind: &str| assess(kind, "spec: {}").is_some();
    assert!(has_check("s3.aws.m.upbound.io/Bucket"));
    assert!(has_check("operator.victoriametrics.com/VMAlert"));
    assert!(!has_check("notupbound.io/Bucket"));
    assert!(!has_check("argoproj.io/Application"));
    assert!(!has_check("ConfigMap"));
}

#[test]
fn cloud_resources_tell_a_wait_from_a_failure() {
    expect_conditions(
        "ec2.aws.upbound.io/VPC",
        &[
            (Progressing, "Synced=True Ready=False/Creating"),
            (Healthy, "Synced=True Ready=True"),
            (Degraded, "Synced=False/ReconcileError Ready=True"),
            (Suspended, "Synced=False/ReconcilePaused"),
        ],
    );
    expect("aws.upbound.io/ProviderConfig", &[(Healthy, "")]);
    expect_conditions(
        "storage.cnrm.cloud.google.com/StorageBucket",
        &[(Progressing, "Ready=False/Updating"), (Degraded, "Ready=False/UpdateFailed"), (Healthy, "Ready=True")],
    );
}

#[test]
fn a_verdict_on_an_earlier_spec_does_not_count() {
    let ready = |status: &str, generation: u32| {
        format!(
            "metadata: {{generation: 2}}, status: {{observedGeneration: 1, \
             conditions: [{{type: Ready, status: '{status}', observedGeneration: {generation}}}]}}"
        )
    };
    expect("cert-manager.io/Certificate", &[(Progressing, &ready("True", 1)), (Healthy, &ready("True", 2))]);
    expect(
        "kustomize.toolkit.fluxcd.io/Kustomization",
        &[(Progressing, &ready("False", 1)), (Degraded, &ready("False", 2)), (Suspended, "spec: {suspend: true}")],
    );
}

#[test]
fn a_route_is_judged_by_its_current_parents() {
    let parents = |first: u32, second: u32| {
        format!(
            "metadata: {{generation: 2}}, status: {{parents: [\
             {{conditions: [{{type: Accepted, status: 'False', observedGeneration: {first}}}]}}, \
             {{conditions: [{{type: Accepted, status: 'True', observedGeneration: {second}}}]}}]}}"
        )
    };
    expect(
        "gateway.networking.k8s.io/HTTPRoute",
        &[(Degraded, &parents(2, 2)), (Healthy, &parents(1, 2)), (Progressing, &parents(1, 1)), (Progressing, "")],
    );
}

#[test]
fn a_rollout_is_believed_once_it_has_seen_the_change() {
    let with = |status: &str| format!("metadata: {{generation: 3}}, spec: {{replicas: 1}}, status: {{{status}}}");
    let old = "observedGeneration: 7f9c, replicas: 1, updatedReplicas: 1, availableReplicas: 1, currentPodHash: new";
    expect(
        "argoproj.io/Rollout",
        &[
            (Progressing, &with("")),
            (Progressing, &with("observedGeneration: '2', phase: Healthy")),
            (Healthy, &with("observedGeneration: '3', phase: Healthy")),
            (Suspended, &with("observedGeneration: '3', phase: Paused")),
            (Progressing, &with(&format!("{old}, blueGreen: {{activeSelector: previous}}"))),
            (Healthy, &with(&format!("{old}, stableRS: new"))),
            (Degraded, &with(&format!("{old}, conditions: [{{type: Progressing, reason: RolloutAborted}}]"))),
        ],
    );
}

#[test]
fn counts_are_compared_wherever_an_operator_keeps_them() {
    let nodes = |up: u32| {
        format!("spec: {{nodeSets: [{{count: 1}}, {{count: 2}}]}}, status: {{availableNodes: {up}, health: green}}")
    };
    expect("elasticsearch.k8s.elastic.co/Elasticsearch", &[(Progressing, &nodes(2)), (Healthy, &nodes(3))]);
    let scale = |text: &str| format!("status: {{scale: {{statusReplicas: {text}}}}}");
    expect(
        "opentelemetry.io/OpenTelemetryCollector",
        &[(Degraded, &scale("0/2")), (Progressing, &scale("1/2")), (Healthy, &scale("2/2")), (Healthy, &scale("0/0"))],
    );
    let running = "status: {applicationState: {state: RUNNING}, executorState: {a: RUNNING, b: FAILED}}";
    let elastic = "dynamicAllocation: {enabled: true, minExecutors: 1}";
    expect(
        "sparkoperator.k8s.io/SparkApplication",
        &[
            (Progressing, &format!("spec: {{executor: {{instances: 2}}}}, {running}")),
            (Healthy, &format!("spec: {{executor: {{instances: 2}}, {elastic}}}, {running}")),
        ],
    );
    let updated = |count: u32| {
        format!(
            "spec: {{replicas: 4, updateStrategy: {{rollingUpdate: {{partition: 1}}}}}}, \
             status: {{updatedReplicas: {count}, updatedReadyReplicas: {count}}}"
        )
    };
    expect(
        "apps.kruise.io/StatefulSet",
        &[(Progressing, &updated(2)), (Suspended, &updated(3)), (Healthy, &updated(4))],
    );
}

#[test]
fn messages_say_why() {
    for (kind, fields, message) in [
        (
            "cert-manager.io/Issuer",
            "status: {conditions: [{type: Ready, status: 'False', message: no such key}]}",
            "no such key",
        ),
        ("jaegertracing.io/Jaeger", "status: {phase: Failed, message: no storage}", "phase is Failed: no storage"),
        ("snapshot.storage.k8s.io/VolumeSnapshot", "status: {error: {message: disk full}}", "disk full"),
        (
            "solr.apache.org/SolrCloud",
            "spec: {replicas: 3}, status: {readyReplicas: 1}",
            "readyReplicas (1) is below spec.replicas (3)",
        ),
        ("objectbucket.io/ObjectBucketClaim", "status: {phase: Pending}", "phase is Pending"),
        ("apps/ReplicaSet", "spec: {replicas: 2}", "Waiting: 0 of 2 replicas are available"),
        (
            "Pod",
            "status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False', message: no node fits}]}",
            "no node fits",
        ),
        (
            "Pod",
            "status: {phase: Failed, containerStatuses: [{name: web, state: {terminated: {exitCode: 3}}}]}",
            "container \"web\" ended with exit code 3",
        ),
    ] {
        assert_eq!(assess(kind, fields).unwrap().message, message);
    }
}
