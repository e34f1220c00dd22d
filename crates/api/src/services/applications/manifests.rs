//! What an app renders, and how that differs from what is live. The engine masks Secrets in all of it.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Value, json};
use trueup_engine::Compared;
use trueup_object::{ObjectExt, ObjectKey};

use super::{
    access::{self, AppRef},
    revisions::Choice,
    tree::ResourcesQuery,
};
use crate::{ApiError, Call, Reply};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ManifestQuery {
    #[serde(flatten)]
    app: AppRef,
    #[serde(flatten)]
    choice: Choice,
    no_cache: bool,
}

pub(super) async fn rendered(call: Call, query: ManifestQuery) -> Reply {
    let (app, inspection) = query.app.inspect(&call).await?;
    let rendered = inspection.render(&query.choice.revisions(access::spec(&app)?)?, query.no_cache).await?;
    let manifests: Vec<_> = inspection.manifests(&rendered).await?.iter().map(Value::to_string).collect();
    let mut reply = json!({"manifests": manifests});
    if let [only] = &rendered.sources[..] {
        reply["revision"] = only.revision.as_str().into();
        reply["sourceType"] = only.source_type.map_or("", |kind| kind.as_str()).into();
    }
    Ok(reply.into())
}

/// A `ResourceDiff`, whose states are JSON inside strings.
fn item(compared: &Compared, states: &[(&str, &Value)]) -> Value {
    let ObjectKey { group, kind, namespace, name } = &compared.key;
    let version = compared.live.text_at(&["metadata", "resourceVersion"]);
    let texts =
        [("group", &**group), ("kind", kind), ("namespace", namespace), ("name", name), ("resourceVersion", version)];
    let texts = texts.into_iter().filter(|(_, text)| !text.is_empty()).map(|(field, text)| (field, Value::from(text)));
    let states = states.iter().map(|(field, state)| (*field, state.to_string().into()));
    texts.chain(states).chain(compared.modified.then_some(("modified", true.into()))).collect()
}

pub(super) async fn managed(call: Call, query: ResourcesQuery) -> Reply {
    let (_, inspection) = query.app().inspect(&call).await?;
    let all_sides = |one: Compared| {
        let as_given = [("targetState", &one.target), ("liveState", &one.live)];
        let as_compared = [("normalizedLiveState", &one.normalised_live), ("predictedLiveState", &one.predicted_live)];
        item(&one, &[as_given, as_compared].concat())
    };
    let items: Value = inspection.compared(|key| query.selects(key)).await?.into_iter().map(all_sides).collect();
    Ok(Value::from_iter([("items", items)]).into())
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct DiffQuery {
    #[serde(flatten)]
    app: AppRef,
    target_manifests: Vec<String>,
}

/// The live side is always the cluster's, whatever the request says that it is.
pub(super) async fn server_side_diff(call: Call, query: DiffQuery) -> Reply {
    let (app, inspection) = query.app.inspect(&call).await?;
    let compared = inspection.compared_by_server(&query.target_manifests).await?;
    let by_key: HashMap<_, _> = compared.iter().map(|one| (&one.key, one)).collect();
    let (mut items, home) = (Vec::new(), &access::spec(&app)?.destination.namespace);
    for manifest in &query.target_manifests {
        let key = serde_json::from_str::<Value>(manifest)
            .map_err(|_| ApiError::invalid("targetManifests: expected JSON"))?
            .key();
        let mut places = [&*key.namespace, home, ""].into_iter();
        let found = places.find_map(|namespace| by_key.get(&ObjectKey { namespace: namespace.into(), ..key.clone() }));
        items.extend(
            found.map(|one| item(one, &[("targetState", &one.predicted_live), ("liveState", &one.normalised_live)])),
        );
    }
    Ok(json!({"items": items, "modified": compared.iter().any(|one| one.modified)}).into())
}
