//! The `argocd-cm` of a new installation: which kinds and which changes are not worth a comparison.

use serde_json::{Value, json};
use trueup_model::StringMap;
use trueup_object::{pointer, yaml};

/// API groups and their kinds that controllers make in bulk and that nobody declares in Git.
const EXCLUDED: &[(&[&str], &[&str])] = &[
    (&["", "discovery.k8s.io"], &["Endpoints", "EndpointSlice"]),
    (&["coordination.k8s.io"], &["Lease"]),
    (
        &["authentication.k8s.io", "authorization.k8s.io"],
        &[
            "LocalSubjectAccessReview",
            "SelfSubjectAccessReview",
            "SelfSubjectReview",
            "SelfSubjectRulesReview",
            "SubjectAccessReview",
            "TokenReview",
        ],
    ),
    (&["certificates.k8s.io"], &["CertificateSigningRequest"]),
    (&["cert-manager.io"], &["CertificateRequest"]),
    (&["cilium.io"], &["CiliumEndpoint", "CiliumEndpointSlice", "CiliumIdentity"]),
    (
        &["kyverno.io", "reports.kyverno.io", "wgpolicyk8s.io"],
        &[
            "AdmissionReport",
            "BackgroundScanReport",
            "ClusterAdmissionReport",
            "ClusterBackgroundScanReport",
            "ClusterEphemeralReport",
            "ClusterPolicyReport",
            "EphemeralReport",
            "PolicyReport",
            "UpdateRequest",
        ],
    ),
];

const NOTIFIED: &str = "notified.notifications.argoproj.io";

/// By kind, the top-level fields and the annotations that controllers rewrite all the time.
const CHURN: &[(&str, &[&str], &[&str])] = &[
    ("all", &["status"], &[]),
    ("ConfigMap", &[], &["cluster-autoscaler.kubernetes.io/last-updated", "control-plane.alpha.kubernetes.io/leader"]),
    ("Endpoints", &["metadata", "subsets"], &[]),
    ("discovery.k8s.io_EndpointSlice", &["endpoints", "metadata", "ports"], &[]),
    (
        "apps_ReplicaSet",
        &[],
        &[
            "deployment.kubernetes.io/desired-replicas",
            "deployment.kubernetes.io/max-replicas",
            "rollout.argoproj.io/desired-replicas",
        ],
    ),
    (
        "autoscaling_HorizontalPodAutoscaler",
        &[],
        &[
            "autoscaling.alpha.kubernetes.io/behavior",
            "autoscaling.alpha.kubernetes.io/conditions",
            "autoscaling.alpha.kubernetes.io/current-metrics",
            "autoscaling.alpha.kubernetes.io/metrics",
        ],
    ),
    (
        "argoproj.io_Application",
        &["operation"],
        &["argocd.argoproj.io/hydrate", "argocd.argoproj.io/refresh", NOTIFIED],
    ),
    ("argoproj.io_Rollout", &[], &[NOTIFIED]),
];

pub(super) fn defaults() -> StringMap {
    let exclusions: Value =
        EXCLUDED.iter().map(|(groups, kinds)| json!({"apiGroups": groups, "kinds": kinds})).collect();
    let mut settings = StringMap::from([("resource.exclusions".to_owned(), yaml::write(&exclusions))]);
    for (kind, fields, annotations) in CHURN {
        // Pointers rather than jq expressions, so that the defaults never need the script worker.
        let fields = fields.iter().map(|field| format!("/{field}"));
        let annotations = annotations.iter().map(|name| format!("/metadata/annotations/{}", pointer::escape(name)));
        let rule = json!({"jsonPointers": fields.chain(annotations).collect::<Vec<_>>()});
        settings.insert(format!("resource.customizations.ignoreResourceUpdates.{kind}"), yaml::write(&rule));
    }
    settings
}
