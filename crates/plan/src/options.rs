//! The sync options of an app or an operation.

use crate::Propagation;

/// The value of a `Prune=` or `Delete=` option.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Removal {
    #[default]
    Allowed,
    Confirm,
    Never,
}

impl Removal {
    pub(crate) fn parse(value: &str) -> Option<Self> {
        match value {
            "true" => Some(Self::Allowed),
            "confirm" => Some(Self::Confirm),
            "false" => Some(Self::Never),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SyncOptions {
    pub create_namespace: bool,
    pub respect_ignore_differences: bool,
    pub server_side_apply: bool,
    pub client_side_apply_migration: bool,
    pub replace: bool,
    pub(crate) apply_out_of_sync_only: bool,
    pub(crate) fail_on_shared_resource: bool,
    pub(crate) skip_dry_run_on_missing_resource: bool,
    pub(crate) prune_last: bool,
    pub(crate) propagation: Propagation,
    pub(crate) prune: Option<Removal>,
    pub(crate) delete: Option<Removal>,
    /// Options that have no effect, as they were written.
    pub unknown: Vec<String>,
}

impl SyncOptions {
    pub fn parse(options: &[String]) -> Self {
        let mut parsed = Self { client_side_apply_migration: true, ..Self::default() };
        for option in options {
            if option.split_once('=').and_then(|(name, value)| parsed.set(name, value)).is_none() {
                parsed.unknown.push(option.clone());
            }
        }
        parsed
    }

    /// As in Argo CD, a flag that is given both ways differs from its default, and the first `Prune=` wins.
    fn set(&mut self, name: &str, value: &str) -> Option<()> {
        let flag = value.parse::<bool>().ok();
        match name {
            "CreateNamespace" => self.create_namespace |= flag?,
            "RespectIgnoreDifferences" => self.respect_ignore_differences |= flag?,
            "ServerSideApply" => self.server_side_apply |= flag?,
            "ClientSideApplyMigration" => self.client_side_apply_migration &= flag?,
            "Replace" => self.replace |= flag?,
            "ApplyOutOfSyncOnly" => self.apply_out_of_sync_only |= flag?,
            "FailOnSharedResource" => self.fail_on_shared_resource |= flag?,
            "SkipDryRunOnMissingResource" => self.skip_dry_run_on_missing_resource |= flag?,
            "PruneLast" => self.prune_last |= flag?,
            "Prune" => self.prune = self.prune.or(Some(Removal::parse(value)?)),
            "Delete" => self.delete = self.delete.or(Some(Removal::parse(value)?)),
            "PrunePropagationPolicy" => {
                self.propagation = match value {
                    "foreground" => Propagation::Foreground,
                    "background" => Propagation::Background,
                    "orphan" => Propagation::Orphan,
                    _ => return None,
                }
            }
            // Only the API server validates, whichever way this is set.
            "Validate" => _ = flag?,
            _ => return None,
        }
        Some(())
    }
}
