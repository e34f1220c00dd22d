//! Settings for comparing and syncing.

use std::{sync::Arc, time::Duration};

use serde::Deserialize;

use super::{Reader, Readers, SettingProblem};
use crate::{LabelSelector, NamespacePatterns, Tracking, TrackingMethod};

/// Consoles in a browser write under its user agent, and `argocd app patch-resource` under the server's name.
const PEOPLE: [&str; 11] = [
    "kubectl*",
    "helm",
    "k9s",
    "oc",
    "argocd-server",
    "Mozilla",
    "dashboard*",
    "headlamp*",
    "node-fetch",
    "GoogleCloudConsole",
    "curl",
];

#[derive(Clone, Debug)]
pub struct ControllerSettings {
    pub tracking: Result<Tracking, SettingProblem>,
    /// How often each repository is polled. Zero is never.
    pub poll_interval: Duration,
    pub poll_jitter: Duration,
    /// How long polls may fail before an app says so.
    pub repo_error_grace: Duration,
    pub wave_delay: Option<Duration>,
    pub sync_timeout: Option<Duration>,
    pub server_side_diff: bool,
    pub ignore_resource_updates: bool,
    /// The CPU time that a jq expression gets for one object.
    pub jq_timeout: Duration,
    /// Whether each object's health is written to `status.resources`.
    pub persist_resource_health: bool,
    /// Whether kinds without a health check are judged by their Ready condition.
    pub generic_health: bool,
    pub in_cluster_enabled: bool,
    pub impersonation: bool,
    /// Whether a sync fails, instead of using the controller's own account, when the project names no account for it.
    pub impersonation_enforced: bool,
    pub application_namespaces: NamespacePatterns,
    pub global_projects: Result<Vec<GlobalProject>, SettingProblem>,
    pub log_level: Option<String>,
    pub deletion_brake: bool,
    /// How far ahead a hold on a live object may end. Zero turns such holds off.
    pub longest_object_hold: Duration,
    /// Globs for the field managers that are a person's tool.
    pub people: Arc<[String]>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct GlobalProject {
    pub project_name: String,
    pub label_selector: LabelSelector,
}

impl ControllerSettings {
    pub(super) fn read(Readers { cm, params }: &mut Readers<'_>) -> Self {
        let seconds = |text: &str| text.parse::<u32>().map(|seconds| Duration::from_secs(seconds.into()));
        Self {
            tracking: tracking(cm),
            poll_interval: cm
                .key_or_variable("timeout.reconciliation", "ARGOCD_RECONCILIATION_TIMEOUT")
                .duration()
                .unwrap_or(Duration::from_secs(120)),
            poll_jitter: cm
                .key_or_variable("timeout.reconciliation.jitter", "ARGOCD_RECONCILIATION_JITTER")
                .duration()
                .unwrap_or(Duration::from_secs(60)),
            repo_error_grace: params
                .key_or_variable("controller.repo.error.grace.period.seconds", "ARGOCD_REPO_ERROR_GRACE_PERIOD_SECONDS")
                .parse(seconds)
                .unwrap_or(Duration::from_secs(180)),
            wave_delay: params
                .key_or_variable("controller.sync.wave.delay.seconds", "ARGOCD_SYNC_WAVE_DELAY")
                .parse(seconds),
            sync_timeout: params
                .key_or_variable("controller.sync.timeout.seconds", "ARGOCD_APPLICATION_CONTROLLER_SYNC_TIMEOUT")
                .parse(seconds)
                .filter(|timeout| !timeout.is_zero()),
            server_side_diff: params
                .key_or_variable("controller.diff.server.side", "ARGOCD_APPLICATION_CONTROLLER_SERVER_SIDE_DIFF")
                .flag()
                .unwrap_or(false),
            ignore_resource_updates: cm.key("resource.ignoreResourceUpdatesEnabled").flag().unwrap_or(true),
            jq_timeout: params
                .key_or_variable("controller.ignore.normalizer.jq.timeout", "ARGOCD_IGNORE_NORMALIZER_JQ_TIMEOUT")
                .duration()
                .filter(|timeout| !timeout.is_zero())
                .unwrap_or(Duration::from_secs(1)),
            persist_resource_health: params
                .key_or_variable(
                    "controller.resource.health.persist",
                    "ARGOCD_APPLICATION_CONTROLLER_PERSIST_RESOURCE_HEALTH",
                )
                .flag()
                .unwrap_or(false),
            generic_health: cm.key("trueup.health.genericFallback").flag().unwrap_or(false),
            in_cluster_enabled: cm.key("cluster.inClusterEnabled").flag().unwrap_or(true),
            // If it is unreadable it is on: off would sync with the controller's own rights.
            impersonation: cm.key("application.sync.impersonation.enabled").guard(false, true),
            impersonation_enforced: cm.key("application.sync.impersonation.enforced").flag().unwrap_or(true),
            application_namespaces: params
                .key_or_variable("application.namespaces", "ARGOCD_APPLICATION_NAMESPACES")
                .parse(namespace_patterns)
                .unwrap_or_default(),
            global_projects: cm.key("globalProjects").yaml_rule(),
            log_level: params
                .key_or_variable("controller.log.level", "ARGOCD_APPLICATION_CONTROLLER_LOGLEVEL")
                .parse(log_level),
            deletion_brake: cm.key("trueup.deletionBrake").parse(crate::own::switch).unwrap_or(true),
            longest_object_hold: cm
                .key("trueup.hold.objectLimit")
                .parse(hold_limit)
                .unwrap_or(Duration::from_hours(24)),
            people: (PEOPLE.into_iter().map(str::to_owned))
                .chain(cm.key("trueup.drift.humanManagers").list().unwrap_or_default())
                .collect(),
        }
    }
}

fn tracking(cm: &mut Reader<'_>) -> Result<Tracking, SettingProblem> {
    let defaults = Tracking::default();
    let label_key = cm.key("application.instanceLabelKey").text().map_or(defaults.label_key, str::to_owned);
    let installation_id = cm.key("installationID").text().unwrap_or_default().to_owned();
    let setting = cm.key("application.resourceTrackingMethod");
    let unknown = setting.problem("expected annotation, annotation+label or label");
    let method = match setting.text() {
        None | Some("annotation") => TrackingMethod::Annotation,
        Some("annotation+label") => TrackingMethod::AnnotationAndLabel,
        Some("label") => TrackingMethod::Label,
        Some(_) => return Err(unknown),
    };
    Ok(Tracking { method, label_key, installation_id })
}

fn hold_limit(text: &str) -> Result<Duration, crate::duration::DurationError> {
    if crate::own::switch(text) == Ok(false) { Ok(Duration::ZERO) } else { crate::duration::parse(text) }
}

fn log_level(name: &str) -> Result<String, &'static str> {
    let known = ["error", "warn", "info", "debug", "trace"].iter().any(|level| name.eq_ignore_ascii_case(level));
    if known { Ok(name.to_owned()) } else { Err("expected error, warn, info or debug") }
}

pub(super) fn namespace_patterns(list: &str) -> Result<NamespacePatterns, String> {
    let patterns = NamespacePatterns::new(list.split(',').map(str::trim).filter(|pattern| !pattern.is_empty()));
    patterns.errors().first().cloned().map_or(Ok(patterns), Err)
}
