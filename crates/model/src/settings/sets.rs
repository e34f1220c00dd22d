//! Settings for ApplicationSets.

use std::time::Duration;

use super::{Readers, controller::namespace_patterns};
use crate::{NamespacePatterns, appset::ApplicationsSync};

#[derive(Clone, Debug, PartialEq)]
pub struct SetSettings {
    /// Where sets may live besides the control namespace.
    pub namespaces: NamespacePatterns,
    pub policy: ApplicationsSync,
    /// Whether a set's `applicationsSync` replaces `policy`.
    pub policy_override: bool,
    /// Whether sets only report, and write no Application.
    pub dry_run: bool,
    pub progressive_syncs: bool,
    /// Whether `*` stops at `/` in the patterns of Git files.
    pub new_file_globbing: bool,
    pub hidden_directories: bool,
    pub preserved_annotations: Vec<String>,
    pub preserved_labels: Vec<String>,
    /// For the Git and cluster decision generators that name no interval.
    pub requeue_after: Option<Duration>,
    /// How many apps `status.resources` lists. Zero is all.
    pub most_resources: usize,
}

impl SetSettings {
    pub(super) fn read(Readers { params, .. }: &mut Readers<'_>) -> Self {
        macro_rules! setting {
            ($key:literal, $variable:literal) => {
                params.key_or_variable(
                    concat!("applicationsetcontroller.", $key),
                    concat!("ARGOCD_APPLICATIONSET_CONTROLLER_", $variable),
                )
            };
        }
        // A limit that cannot be read is taken at its strictest.
        let has_policy = setting!("policy", "POLICY").is_set();
        let otherwise = if has_policy { ApplicationsSync::CreateOnly } else { ApplicationsSync::Sync };
        Self {
            namespaces: setting!("namespaces", "NAMESPACES").parse(namespace_patterns).unwrap_or_default(),
            policy: setting!("policy", "POLICY").parse(policy).unwrap_or(otherwise),
            policy_override: setting!("enable.policy.override", "ENABLE_POLICY_OVERRIDE").flag().unwrap_or(!has_policy),
            dry_run: setting!("dryrun", "DRY_RUN").guard(false, true),
            progressive_syncs: setting!("enable.progressive.syncs", "ENABLE_PROGRESSIVE_SYNCS").flag().unwrap_or(false),
            new_file_globbing: setting!("enable.new.git.file.globbing", "ENABLE_NEW_GIT_FILE_GLOBBING")
                .flag()
                .unwrap_or(false),
            preserved_annotations: setting!("global.preserved.annotations", "GLOBAL_PRESERVED_ANNOTATIONS")
                .list()
                .unwrap_or_default(),
            preserved_labels: setting!("global.preserved.labels", "GLOBAL_PRESERVED_LABELS").list().unwrap_or_default(),
            requeue_after: setting!("requeue.after", "REQUEUE_AFTER").duration().filter(|after| !after.is_zero()),
            most_resources: setting!("status.max.resources.count", "MAX_RESOURCES_STATUS_COUNT")
                .parse(str::parse::<usize>)
                .unwrap_or(5000),
            hidden_directories: params
                .key_or_variable(
                    "reposerver.include.hidden.directories",
                    "ARGOCD_REPO_SERVER_INCLUDE_HIDDEN_DIRECTORIES",
                )
                .flag()
                .unwrap_or(false),
        }
    }
}

fn policy(name: &str) -> Result<ApplicationsSync, &'static str> {
    match name {
        "sync" => Ok(ApplicationsSync::Sync),
        "create-only" => Ok(ApplicationsSync::CreateOnly),
        "create-update" => Ok(ApplicationsSync::CreateUpdate),
        "create-delete" => Ok(ApplicationsSync::CreateDelete),
        _ => Err("expected sync, create-only, create-update or create-delete"),
    }
}
