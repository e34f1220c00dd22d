//! The series of each repository that is in use, and of the render cache.

use std::fmt;

use trueup_engine::Services;
use trueup_source::RepoId;

use super::Page;

fn labels(repo: &RepoId, kind: &str) -> [(&'static str, String); 2] {
    [("repo", repo.to_string()), ("request_type", kind.to_owned())]
}

pub(super) fn write(page: &mut Page<'_>, services: &Services) -> fmt::Result {
    let counts = services.sources.request_counts();
    for (name, help, kinds) in [
        ("argocd_git_request_total", "Requests to Git servers", &["ls-remote", "fetch"][..]),
        ("argocd_oci_request_total", "Requests to OCI registries", &["oci"]),
        ("trueup_helm_request_total", "Requests to Helm repositories", &["index", "chart"]),
    ] {
        let matching = counts.iter().filter(|it| kinds.contains(&it.kind));
        page.counters(name, help, matching.map(|it| (labels(&it.repo, it.kind), it.count)))?;
    }
    let times = services.sources.git_times().into_iter().map(|((repo, kind), times)| (labels(&repo, kind), times));
    page.histograms("argocd_git_request_duration_seconds", "How long requests to Git servers took", times)?;

    let cache = services.renderer.cache_counts();
    page.counters(
        "trueup_render_cache_requests_total",
        "Sources that were asked for, by whether the render cache had them",
        [([("result", "hit")], cache.hits), ([("result", "miss")], cache.misses)],
    )
}
