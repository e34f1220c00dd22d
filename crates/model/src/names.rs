//! Fixed names, nearly all of them Argo CD's: annotations, labels, finalizers and objects.

pub const API_VERSION: &str = "argoproj.io/v1alpha1";
pub const FIELD_MANAGER: &str = "argocd-controller";
pub const IN_CLUSTER_SERVER: &str = "https://kubernetes.default.svc";
pub const IN_CLUSTER_NAME: &str = "in-cluster";
pub const DEFAULT_PROJECT: &str = "default";

pub const REFRESH: &str = "argocd.argoproj.io/refresh";
pub const SKIP_RECONCILE: &str = "argocd.argoproj.io/skip-reconcile";
pub const DELETION_APPROVED: &str = "argocd.argoproj.io/deletion-approved";
pub const MIGRATION_MANAGER: &str = "argocd.argoproj.io/client-side-apply-migration-manager";
pub const COMPARE_OPTIONS: &str = "argocd.argoproj.io/compare-options";
pub const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
pub const INSTALLATION_ID: &str = "argocd.argoproj.io/installation-id";
pub const SYNC_WAVE: &str = "argocd.argoproj.io/sync-wave";
pub const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";
pub const HOOK: &str = "argocd.argoproj.io/hook";
pub const HOOK_DELETE_POLICY: &str = "argocd.argoproj.io/hook-delete-policy";
pub const IGNORE_HEALTHCHECK: &str = "argocd.argoproj.io/ignore-healthcheck";
pub const PART_OF: &str = "app.kubernetes.io/part-of";
pub const SECRET_TYPE: &str = "argocd.argoproj.io/secret-type";

/// Starts the annotations that trueup adds to Argo CD's.
pub const OWN_PREFIX: &str = "trueup.gitops/";

pub const RESOURCES_FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";
pub const PRE_DELETE_FINALIZER: &str = "pre-delete-finalizer.argocd.argoproj.io";
pub const POST_DELETE_FINALIZER: &str = "post-delete-finalizer.argocd.argoproj.io";
pub const HOOK_FINALIZER: &str = "argocd.argoproj.io/hook-finalizer";

pub const SETTINGS_CONFIG_MAP: &str = "argocd-cm";
pub const PARAMS_CONFIG_MAP: &str = "argocd-cmd-params-cm";
pub const RBAC_CONFIG_MAP: &str = "argocd-rbac-cm";
pub const KNOWN_HOSTS_CONFIG_MAP: &str = "argocd-ssh-known-hosts-cm";
pub const TLS_CERTS_CONFIG_MAP: &str = "argocd-tls-certs-cm";
pub const GPG_KEYS_CONFIG_MAP: &str = "argocd-gpg-keys-cm";
pub const SERVER_TLS_SECRET: &str = "argocd-server-tls";
pub const SETTINGS_SECRET: &str = "argocd-secret";
pub const DEX_TLS_SECRET: &str = "argocd-dex-server-tls";
pub const FIRST_PASSWORD_SECRET: &str = "argocd-initial-admin-secret";

/// The `tracing` target of spans that go to the trace collector, and not into the log.
pub const TRACED: &str = "otlp";
