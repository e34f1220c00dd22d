//! What a sync has to do, and in which order.

use std::collections::{BTreeSet, HashMap, HashSet};

use trueup_model::{SyncOperation, SyncPhase, Time};
use trueup_object::{GroupKind, ObjectKey, SmolStr};

use crate::{
    Item, Role, SyncOptions, Traits,
    hook::{hook_key, hook_type},
    traits::KindId,
};

/// What others depend on comes first. Kinds that are not listed come last.
const KIND_ORDER: [&str; 30] = [
    "Namespace",
    "NetworkPolicy",
    "ResourceQuota",
    "LimitRange",
    "PodSecurityPolicy",
    "PodDisruptionBudget",
    "ServiceAccount",
    "Secret",
    "ConfigMap",
    "StorageClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleBinding",
    "Role",
    "RoleBinding",
    "Service",
    "DaemonSet",
    "Pod",
    "ReplicationController",
    "ReplicaSet",
    "Deployment",
    "HorizontalPodAutoscaler",
    "StatefulSet",
    "Job",
    "CronJob",
    "IngressClass",
    "Ingress",
    "APIService",
];

const PHASES: [SyncPhase; 4] = [SyncPhase::PreSync, SyncPhase::Sync, SyncPhase::PostSync, SyncPhase::SyncFail];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stage {
    pub(super) phase: SyncPhase,
    pub(super) wave: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Job {
    Prune,
    Apply,
    Hook,
}

pub(super) struct Task<'a> {
    pub(super) index: usize,
    pub(super) item: &'a Item,
    /// With the generated name, for a hook that needs one.
    pub(super) key: ObjectKey,
    /// The target's, or for a prune the live object's.
    pub(super) traits: &'a Traits,
    pub(super) job: Job,
    pub(super) stage: Stage,
    /// Whether this sync also applies the CRD of the task's kind.
    pub(super) defined_here: bool,
}

pub(super) struct Scope<'a> {
    pub(super) sync: &'a SyncOperation,
    pub(super) options: &'a SyncOptions,
    pub(super) revision: &'a str,
    pub(super) started: Time,
}

pub(super) fn runs_hooks(sync: &SyncOperation) -> bool {
    sync.resources.is_empty() && sync.sync_strategy.as_ref().is_none_or(|strategy| strategy.apply.is_none())
}

/// `prune_waves` gathers the waves of all that was ever to be pruned, so that an object's turn does not move up as
/// others vanish.
pub(super) fn ordered<'a>(items: &'a [Item], scope: &Scope<'_>, prune_waves: &mut BTreeSet<i32>) -> Vec<Task<'a>> {
    let mut tasks = selected(items, scope);
    schedule_prunes(&mut tasks, scope.options, prune_waves);
    hoist_dependencies(&mut tasks);
    tasks.sort_by_cached_key(|task| {
        let listed = KIND_ORDER.iter().position(|kind| *kind == task.key.kind).filter(|_| !task.defined_here);
        (task.stage, task.job != Job::Prune, listed.unwrap_or(KIND_ORDER.len()), task.key.name.clone())
    });
    // Results are filed by key and phase, which two hooks can come to share.
    let mut hooks = HashSet::new();
    tasks.retain(|task| task.job != Job::Hook || hooks.insert((task.key.clone(), task.stage.phase)));
    tasks
}

fn selected<'a>(items: &'a [Item], scope: &Scope<'_>) -> Vec<Task<'a>> {
    let named: HashSet<[&str; 4]> =
        scope.sync.resources.iter().map(|named| [&*named.group, &named.kind, &named.namespace, &named.name]).collect();
    let mut tasks = Vec::new();
    for (index, item) in items.iter().enumerate() {
        let ObjectKey { group, kind, namespace, name } = &item.key;
        let is_named = |namespace: &str| named.contains(&[group.as_str(), kind, namespace, name]);
        if !(named.is_empty() || is_named(namespace) || is_named("")) {
            continue;
        }
        let mut add = |job, traits: &'a Traits, phase, key| {
            let stage = Stage { phase, wave: traits.wave() };
            tasks.push(Task { index, item, key, traits, job, stage, defined_here: false });
        };
        match (item.target.as_ref().map(|target| &target.traits), item.own_live()) {
            (Some(traits), _) if traits.role() == Role::Resource => {
                add(Job::Apply, traits, SyncPhase::Sync, item.key.clone());
            }
            (Some(traits), _) if runs_hooks(scope.sync) => {
                for phase in PHASES.into_iter().filter(|phase| traits.runs_at(hook_type(*phase))) {
                    add(Job::Hook, traits, phase, hook_key(item, scope.revision, hook_type(phase), scope.started));
                }
            }
            (None, Some(live)) if live.traits.role() == Role::Resource => {
                add(Job::Prune, &live.traits, SyncPhase::Sync, item.key.clone());
            }
            _ => {}
        }
    }
    tasks
}

/// Objects go in the reverse of the order in which they came: waves -1, 0 and 5 run as 5, 0 and -1.
fn schedule_prunes(tasks: &mut [Task<'_>], options: &SyncOptions, waves: &mut BTreeSet<i32>) {
    waves.extend(tasks.iter().filter(|task| task.job == Job::Prune).map(|task| task.stage.wave));
    let mirrored: HashMap<i32, i32> = waves.iter().copied().zip(waves.iter().rev().copied()).collect();
    let in_sync_phase = tasks.iter().filter(|task| task.stage.phase == SyncPhase::Sync).map(|task| task.stage.wave);
    let last = in_sync_phase.chain(waves.last().copied()).fold(0, i32::max).saturating_add(1);
    for task in tasks.iter_mut().filter(|task| task.job == Job::Prune) {
        let goes_last = options.prune_last || task.traits.prune_last;
        task.stage.wave = if goes_last { last } else { mirrored[&task.stage.wave] };
    }
}

/// A CRD or a Namespace moves up to the stage of the first object that needs it.
fn hoist_dependencies(tasks: &mut [Task<'_>]) {
    let applied = |task: &&mut Task<'_>| task.job != Job::Prune;
    let defined: HashSet<KindId> = tasks.iter_mut().filter(applied).filter_map(|task| task.traits.defines).collect();
    let mut first_of_kind: HashMap<KindId, Stage> = HashMap::new();
    let mut first_in_namespace: HashMap<SmolStr, Stage> = HashMap::new();
    for task in tasks.iter_mut().filter(applied) {
        let (kind, stage) = (KindId::new(&task.key.group, &task.key.kind), task.stage);
        task.defined_here = defined.contains(&kind);
        let firsts = [
            first_of_kind.entry(kind).or_insert(stage),
            first_in_namespace.entry(task.key.namespace.clone()).or_insert(stage),
        ];
        firsts.into_iter().for_each(|first| *first = stage.min(*first));
    }
    for task in tasks.iter_mut().filter(applied) {
        let first_use = match task.traits.defines {
            Some(kind) => first_of_kind.get(&kind),
            None => first_in_namespace.get(&task.key.name).filter(|_| task.key.is(&GroupKind::NAMESPACE)),
        };
        task.stage = first_use.map_or(task.stage, |first| task.stage.min(*first));
    }
}
