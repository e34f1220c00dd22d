//! The series of each cluster that is in use.

use std::fmt;

use trueup_engine::{ClusterFigures, Engine};
use trueup_model::without_credentials;

use super::Page;

fn labels<const N: usize>(cluster: &ClusterFigures, more: [(&'static str, &str); N]) -> Vec<(&'static str, String)> {
    let server = ("server", without_credentials(&cluster.entry.server));
    [server].into_iter().chain(more.map(|(name, value)| (name, value.to_owned()))).collect()
}

pub(super) fn write(page: &mut Page<'_>, engine: &Engine) -> fmt::Result {
    let all = engine.cluster_figures();
    let info = all.iter().map(|it| (labels(it, [("k8s_version", &it.version), ("name", &it.entry.name)]), 1_i64));
    page.gauges("argocd_cluster_info", "Each cluster that is in use", info)?;

    let status = all.iter().map(|it| (labels(it, [("k8s_version", &it.version)]), i64::from(it.is_connected)));
    page.gauges("argocd_cluster_connection_status", "1 if the cluster answers", status)?;

    let each = |figure: fn(&ClusterFigures) -> f64| all.iter().map(move |it| (labels(it, []), figure(it)));
    page.gauges("argocd_cluster_api_resources", "Kinds that are watched", each(|it| it.census.events.len() as f64))?;
    page.gauges(
        "argocd_cluster_api_resource_objects",
        "Objects that are watched",
        each(|it| it.census.objects as f64),
    )?;
    page.gauges("argocd_cluster_cache_age_seconds", "Since the cache was made", each(|it| it.cache_age.as_secs_f64()))?;

    let events = all.iter().flat_map(|it| {
        let kinds = it.census.events.iter();
        kinds.map(move |(kind, count)| (labels(it, [("group", &kind.group), ("kind", &kind.kind)]), *count))
    });
    page.counters("argocd_cluster_events_total", "Changes that watches have brought", events)?;

    let namespace = engine.services().store.namespace();
    let requests = all.iter().flat_map(|it| {
        it.requests.iter().map(move |(request, count)| {
            let (verb, kind, code) = (request.verb, request.plural.as_str(), request.status.to_string());
            let more =
                [("namespace", namespace), ("verb", verb), ("resource_kind", kind), ("response_code", code.as_str())];
            (labels(it, more), *count)
        })
    });
    page.counters("argocd_app_k8s_request_total", "Requests that the cluster has answered, for all apps", requests)?;

    let comparisons = all.iter().flat_map(|it| {
        it.comparisons.iter().map(move |(namespace, times)| {
            ([("namespace", namespace.clone()), ("dest_server", without_credentials(&it.entry.server))], times.clone())
        })
    });
    page.histograms("argocd_app_reconcile", "Seconds that it took to compare an app, renders aside", comparisons)
}
