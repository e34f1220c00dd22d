//! The workloads that run Argo CD's controllers.

use std::fmt;

use serde_json::Value;
use trueup_cluster::{ApiError, Cluster, Event, Resource, Selection};
use trueup_model::argo_cd::{ArgoController, STOPPED_REPLICAS};
use trueup_object::{ObjectExt, json};

pub(crate) const KINDS: [Resource; 2] = [
    Resource::of("apps/v1", "StatefulSet", "statefulsets", true),
    Resource::of("apps/v1", "Deployment", "deployments", true),
];
pub(crate) const PODS: Resource = Resource::of("v1", "Pod", "pods", true);

#[derive(Clone, Debug)]
pub(crate) struct Workload {
    pub(crate) resource: Resource,
    pub(crate) controller: ArgoController,
    pub(crate) body: Value,
}

impl Workload {
    pub(crate) fn of(resource: &Resource, body: Value) -> Option<Self> {
        Some(Self { resource: resource.clone(), controller: ArgoController::of(&body)?, body })
    }

    pub(crate) async fn all(cluster: &Cluster, namespace: &str) -> Result<Vec<Self>, ApiError> {
        let mut found = Vec::new();
        for resource in &KINDS {
            let keep = |event: Event<'_>| {
                if let Event::Present(text) = event {
                    found.extend(Self::of(resource, json::parse(text).unwrap_or_default()));
                }
            };
            cluster.list(&Selection::new(resource.clone(), namespace), keep).await?;
        }
        Ok(found)
    }

    pub(crate) fn replicas(&self) -> u64 {
        self.body["spec"]["replicas"].as_u64().unwrap_or(1)
    }

    pub(crate) fn has_replicas(&self) -> bool {
        self.replicas() > 0 || self.body["status"]["replicas"].as_u64().is_some_and(|count| count > 0)
    }

    /// What `takeover` has noted on it.
    pub(crate) fn note(&self) -> Option<&str> {
        self.body.annotation(STOPPED_REPLICAS)
    }

    /// A Deployment's status does not count the Pods that are still shutting down.
    pub(crate) async fn has_pods(&self, cluster: &Cluster) -> Result<bool, ApiError> {
        let labels = self.body.at(&["spec", "selector", "matchLabels"]).as_object().into_iter().flatten();
        let labels: Vec<_> = labels.filter_map(|(name, value)| Some(format!("{name}={}", value.as_str()?))).collect();
        let query = url::form_urlencoded::Serializer::new(String::new())
            .append_pair("labelSelector", &labels.join(","))
            .append_pair("fieldSelector", "status.phase!=Succeeded,status.phase!=Failed")
            .finish();
        let answer = cluster.get_path(&format!("{}?{query}", PODS.collection_path(self.body.namespace()))).await?;
        let pods: Value = json::parse(&answer)?;
        Ok(pods.list_at(&["items"]).iter().any(|pod| pod.name().starts_with(self.body.name())))
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.resource.kind, self.body.name())
    }
}
