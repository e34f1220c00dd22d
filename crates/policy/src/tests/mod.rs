mod auto_sync;
mod projects;
mod windows;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use trueup_model::{Project, names};

use crate::*;

const IN_CLUSTER: Cluster<'_> = Cluster { name: names::IN_CLUSTER_NAME, server: names::IN_CLUSTER_SERVER };
const APP: Placement<'_> =
    Placement { name: "shop", namespace: "argocd", cluster: IN_CLUSTER, destination_namespace: "prod-shop" };

fn typed<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn project(spec: Value) -> Project {
    typed(json!({"metadata": {"name": "team", "labels": {"tier": "tenant"}}, "spec": spec}))
}

fn rules(spec: Value) -> ProjectRules {
    ProjectRules::new(&project(spec), &Additions::default())
}

/// `base` with the top-level fields of `more`.
fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(typed::<serde_json::Map<_, _>>(more));
    base
}
