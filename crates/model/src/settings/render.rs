//! Settings for turning sources into objects.

use super::Readers;

#[derive(Clone, Debug)]
pub struct RenderSettings {
    /// How many renders may run at once. None follows the cores.
    pub parallelism: Option<u64>,
}

impl RenderSettings {
    pub(super) fn read(Readers { params, .. }: &mut Readers<'_>) -> Self {
        let parallelism =
            params.key_or_variable("reposerver.parallelism.limit", "ARGOCD_REPO_SERVER_PARALLELISM_LIMIT");
        Self { parallelism: parallelism.number().filter(|limit| *limit > 0) }
    }
}
