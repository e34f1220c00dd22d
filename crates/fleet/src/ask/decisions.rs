//! The cluster decision generator: another controller's resource lists the clusters in its status.

use serde_json::Value;
use trueup_appset::Parameters;
use trueup_cluster::{Event, Resource, Selection};
use trueup_model::{LabelSelector, StringMap, appset::ClusterDecisionGenerator};
use trueup_object::{ObjectExt, json};
use trueup_store::Store;
use trueup_template::go_text;

use super::Asking;
use crate::validate::destinations;

/// What the generator's ConfigMap says about the resource.
struct Shape {
    resource: Resource,
    list_key: String,
    match_key: String,
}

impl Shape {
    async fn read(store: &Store, name: &str) -> Result<Self, String> {
        let found = store.fetch(&Resource::CONFIG_MAPS, name).await.map_err(|error| error.to_string());
        let config_map = found?.ok_or("it does not exist")?;
        let text = |key| Some(config_map.text_at(&["data", key]).trim()).filter(|text| !text.is_empty());
        let api_version =
            text("apiVersion").filter(|it| it.split_once('/').is_some_and(|(group, _)| !group.is_empty()));
        let plural = text("kind").filter(|it| it.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'));
        let (api_version, plural) =
            (api_version.ok_or("apiVersion must be GROUP/VERSION")?, plural.ok_or("kind must be a resource's plural")?);
        Ok(Self {
            resource: Resource {
                api_version: api_version.into(),
                kind: plural.into(),
                plural: plural.into(),
                namespaced: true,
            },
            list_key: text("statusListKey").unwrap_or("clusters").to_owned(),
            match_key: text("matchKey").ok_or("it has no matchKey")?.to_owned(),
        })
    }
}

impl Asking<'_> {
    pub(super) async fn decisions(&self, generator: &ClusterDecisionGenerator) -> Result<Vec<Parameters>, String> {
        if generator.name.is_empty() == (generator.label_selector == LabelSelector::default()) {
            return Err("it takes exactly one of name and labelSelector".into());
        }
        let (store, name) = (&self.control()?.store, &generator.config_map_ref);
        let Shape { resource, list_key, match_key } =
            Shape::read(store, name).await.map_err(|problem| format!("the ConfigMap {name}: {problem}"))?;
        let (plural, mut results) = (resource.plural.clone(), Vec::new());
        for object in chosen(store, resource, generator).await.map_err(|problem| format!("{plural}: {problem}"))? {
            // Its controller has not decided yet, which is not a decision for no cluster.
            let undecided = || format!("{plural}: {} has no list at status.{list_key}", object.name());
            for decision in object.at(&["status", &list_key]).as_array().ok_or_else(undecided)? {
                let wanted = decision.get(&match_key).map(go_text).unwrap_or_default();
                let known = destinations(&self.inputs.config).find(|(name, _)| !wanted.is_empty() && *name == wanted);
                let Some((name, server)) = known else { continue };
                let mut result =
                    Parameters::from_iter([("name".into(), name.into()), ("server".into(), server.into())]);
                let fields = decision.as_object().into_iter().flatten();
                result.extend(fields.map(|(key, value)| (key.clone(), go_text(value).into())));
                results.push(result);
            }
        }
        Ok(results)
    }
}

async fn chosen(store: &Store, resource: Resource, generator: &ClusterDecisionGenerator) -> Result<Vec<Value>, String> {
    let mut objects = Vec::new();
    let keep = |event: Event<'_>| {
        if let Event::Present(text) = event {
            objects.push(json::parse::<Value>(text));
        }
    };
    store
        .cluster()
        .list(&Selection::new(resource, store.namespace()), keep)
        .await
        .map_err(|error| error.to_string())?;
    let mut objects = objects.into_iter().collect::<Result<Vec<_>, _>>().map_err(|error| error.to_string())?;
    objects.retain(|object| {
        let labels: StringMap = serde_json::from_value(object.at(&["metadata", "labels"]).clone()).unwrap_or_default();
        (generator.name.is_empty() || object.name() == generator.name)
            && generator.label_selector.matches(&labels) == Ok(true)
    });
    if objects.is_empty() {
        Err("none in the control namespace is the one named or selected".into())
    } else {
        Ok(objects)
    }
}
