//! Puts together what an engine works with, for `serve` and `shadow` alike.

use std::path::Path;

use anyhow::Context;
use trueup_engine::Services;
use trueup_model::StringMap;
use trueup_render::Renderer;
use trueup_source::Sources;
use trueup_store::Store;

/// The variables of this process, without any that is not text.
pub(crate) fn environment() -> StringMap {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

/// Repositories and renders go into `directory`.
pub(crate) fn assemble(store: Store, directory: &Path, kubeconfig: Option<&Path>) -> anyhow::Result<Services> {
    let (sources, scripts) = (Sources::new(directory), crate::worker::scripts()?);
    let renderer = Renderer::new(sources.clone(), scripts.clone(), &directory.join("render"))
        .with_context(|| format!("cannot write to {}", directory.display()))?;
    hide_kubeconfig(&renderer, kubeconfig);
    Ok(Services { store, sources, renderer, scripts })
}

/// Keeps the tools from the files that our own credentials may come from.
fn hide_kubeconfig(renderer: &Renderer, given: Option<&Path>) {
    if !trueup_source::Fence::is_enforced() {
        tracing::warn!("this kernel has no Landlock, so Helm and Kustomize can read every file that trueup can");
    }
    let named = std::env::var_os("KUBECONFIG").unwrap_or_default();
    let usual = std::env::home_dir().into_iter().flat_map(|home| [home.join(".kube"), home.join(".kube/config")]);
    let places = std::env::split_paths(&named).chain(usual).chain(given.map(Into::into));
    // A common way to have no kubeconfig, and a file that every tool opens.
    renderer.hide(places.filter(|place| !place.starts_with("/dev")));
}
