//! The kinds that are neither watched, applied nor pruned.

use serde::Deserialize;
use trueup_object::GroupKind;

use super::{Reader, SettingProblem};
use crate::glob;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Exclusions {
    excluded: Vec<Filter>,
    included: Vec<Filter>,
}

/// An empty list matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Filter {
    api_groups: Vec<String>,
    kinds: Vec<String>,
    clusters: Vec<String>,
}

impl Filter {
    fn covers_cluster(&self, server: &str) -> bool {
        any_or_empty(&self.clusters, |pattern| glob::matches(pattern, server))
    }

    fn covers(&self, kind: &GroupKind, server: &str) -> bool {
        any_or_empty(&self.kinds, |name| name == "*" || name == kind.kind)
            && any_or_empty(&self.api_groups, |pattern| glob::matches(pattern, &kind.group))
            && self.covers_cluster(server)
    }
}

fn any_or_empty(list: &[String], matches: impl Fn(&str) -> bool) -> bool {
    list.is_empty() || list.iter().any(|entry| matches(entry))
}

impl Exclusions {
    pub(super) fn read(cm: &mut Reader<'_>) -> Result<Self, SettingProblem> {
        let (excluded, included) =
            (cm.key("resource.exclusions").yaml_rule(), cm.key("resource.inclusions").yaml_rule());
        Ok(Self { excluded: excluded?, included: included? })
    }

    pub fn excludes(&self, kind: &GroupKind, server: &str) -> bool {
        let always = matches!(
            (kind.group.as_str(), kind.kind.as_str()),
            ("events.k8s.io" | "metrics.k8s.io", _) | ("", "Event") | ("coordination.k8s.io", "Lease")
        );
        let covered_by = |filters: &[Filter]| filters.iter().any(|filter| filter.covers(kind, server));
        let only_included = self.included.iter().any(|filter| filter.covers_cluster(server));
        always || covered_by(&self.excluded) || (only_included && !covered_by(&self.included))
    }
}
