//! What concerns all apps: following the configuration, and letting go of unused clusters and of deleted projects.

use std::{collections::HashSet, sync::Arc, time::Duration};

use trueup_model::{Project, names};
use trueup_share::Slot;

use crate::{Shared, world::World};

/// How often a project that is being deleted is checked for apps.
const PROJECT_PATIENCE: Duration = Duration::from_secs(2);
/// A cluster that no app has stays connected for at least this long.
const CLUSTER_PATIENCE: Duration = Duration::from_secs(300);

pub(crate) async fn run(engine: Arc<Shared>) {
    let (mut config, mut reported, mut announced) = (engine.services.store.config(), HashSet::new(), None);
    let (mut mentioned, mut tidy) = (HashSet::new(), tokio::time::interval(CLUSTER_PATIENCE));
    loop {
        config.mark_unchanged();
        let world = engine.world();
        engine.destinations.forget_removed(&world);
        if announced.replace(world.config.app_digest) != Some(world.config.app_digest) {
            engine.wake_all();
        }
        let problems: HashSet<_> =
            world.settings().problems.iter().chain(&world.settings().unsupported).cloned().collect();
        for problem in problems.difference(&reported) {
            tracing::warn!(
                place = problem.place,
                key = problem.key,
                problem = problem.problem,
                "a setting has no effect"
            );
        }
        reported = problems;
        for setting in world.config.needless_settings().into_iter().filter(|it| mentioned.insert(it.clone())) {
            tracing::info!(place = setting.place, key = setting.key, why = setting.problem, "a setting is needless");
        }
        tokio::select! {
            changed = config.changed() => if changed.is_err() { return },
            _ = tidy.tick() => engine.destinations.forget_unused(),
            () = release_projects(&engine, &world) => {}
        }
    }
}

/// Never returns: a project that goes changes the configuration.
async fn release_projects(engine: &Shared, world: &World) {
    let store = &engine.services.store;
    let is_held = |project: &&Arc<Project>| {
        project.metadata.deletion_timestamp.is_some()
            && project.metadata.finalizers.iter().any(|name| name == names::RESOURCES_FINALIZER)
    };
    let held: Vec<_> =
        world.config.projects.values().flatten().filter(is_held).map(|project| &project.metadata).collect();
    if held.is_empty() {
        return std::future::pending().await;
    }
    loop {
        let apps = store.apps();
        for project in held.iter().filter(|_| store.share().has(Slot::FIRST)) {
            // An app that cannot be read might be one of the project's.
            if apps.iter().all(|app| app.spec.as_ref().is_ok_and(|spec| spec.project_name() != project.name)) {
                let left: Vec<_> =
                    project.finalizers.iter().filter(|name| *name != names::RESOURCES_FINALIZER).cloned().collect();
                if let Err(error) = store.set_project_finalizers(project, &left).await {
                    tracing::warn!(project = project.name, %error, "cannot remove a project's finalizer");
                }
            }
        }
        tokio::time::sleep(PROJECT_PATIENCE).await;
    }
}
