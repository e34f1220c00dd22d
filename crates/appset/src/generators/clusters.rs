//! The clusters generator.

use std::collections::BTreeMap;

use serde_json::Value;
use trueup_model::{LabelSelector, appset::ClusterGenerator, names};
use trueup_template::normalize;

use super::{Results, Run, check_selector};
use crate::{KnownCluster, Parameters, parameters::from_strings};

impl Run<'_> {
    pub(super) fn clusters(&mut self, generator: &ClusterGenerator) -> Results {
        let selector = &generator.selector;
        check_selector(selector)?;
        let selected = self.facts.clusters.iter().filter(|it| selector.matches(&it.metadata.labels) == Ok(true));
        let by_name: BTreeMap<_, _> = selected.map(|cluster| (&cluster.name, cluster)).collect();
        let mut results: Vec<_> = by_name.values().map(|cluster| self.with_metadata(cluster)).collect();
        if *selector == LabelSelector::default() && !by_name.values().any(|it| it.server == names::IN_CLUSTER_SERVER) {
            results.push(identity(names::IN_CLUSTER_NAME, names::IN_CLUSTER_SERVER, ""));
        }
        let results = self.with_values(&generator.values, results)?;
        Ok(if generator.flat_list {
            vec![Parameters::from_iter([("clusters".to_owned(), Value::from(results))])]
        } else {
            results
        })
    }

    fn with_metadata(&self, cluster: &KnownCluster) -> Parameters {
        let mut parameters = identity(&cluster.name, &cluster.server, &cluster.project);
        let maps = [("labels", &cluster.metadata.labels), ("annotations", &cluster.metadata.annotations)];
        let maps = maps.into_iter().filter(|(_, map)| !map.is_empty());
        if self.filler.is_go() {
            let metadata = maps.map(|(name, map)| (name, from_strings(map)));
            parameters.insert("metadata".into(), Value::from_iter(metadata));
        } else {
            for (name, map) in maps {
                parameters
                    .extend(from_strings(map.iter().map(|(key, value)| (format!("metadata.{name}.{key}"), value))));
            }
        }
        parameters
    }
}

fn identity(name: &str, server: &str, project: &str) -> Parameters {
    from_strings([("name", name), ("nameNormalized", &normalize(name)), ("server", server), ("project", project)])
}
