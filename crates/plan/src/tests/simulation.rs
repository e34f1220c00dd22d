//! Random apps, synced by a controller that may crash between any two effects.

use std::collections::HashSet;

use fastrand::Rng;
use serde_json::{Value, json};
use trueup_model::{HealthStatus, Phase, SyncPhase};
use trueup_object::ObjectExt;

use super::{cluster::Cluster, driver::Driver};
use crate::{hook::hook_type, *};

const PHASES: [SyncPhase; 3] = [SyncPhase::PreSync, SyncPhase::Sync, SyncPhase::PostSync];

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

fn random_sync(rng: &mut Rng) -> Driver {
    let (mut targets, mut live) = (Vec::new(), Vec::new());
    for n in 0..rng.usize(1..9) {
        let name = format!("{}{n}", if rng.u8(..12) == 0 { pick(rng, &["fail", "bad"]) } else { "o" });
        let wave = format!("sync-wave={}", rng.i8(-1..3));
        if rng.u8(..3) == 0 {
            let phases = pick(rng, &["PreSync", "Sync", "PostSync", "SyncFail", "PreSync,PostSync"]);
            let policy = pick(rng, &["BeforeHookCreation", "HookSucceeded", "BeforeHookCreation,HookFailed"]);
            let (kind, generated) = (pick(rng, &["Job", "Job", "Secret"]), pick(rng, &["", "", "-"]));
            let hook = format!("{kind}/{name}{generated} hook={phases} hook-delete-policy={policy} {wave}");
            live.extend((generated.is_empty() && rng.bool()).then(|| hook.clone()));
            targets.push(hook);
        } else {
            let object = format!("{}/{name} {wave}", pick(rng, &["Deployment", "ConfigMap", "Widget"]));
            let (declared, exists) = [(true, true), (true, false), (false, true)][rng.usize(..3)];
            live.extend(exists.then(|| format!("{object} example.invalid/version=old")));
            targets.extend(declared.then_some(object));
        }
    }
    let options =
        ["ApplyOutOfSyncOnly=true", "PruneLast=true", "CreateNamespace=true"].map(|o| rng.bool().then_some(o));
    let sync = json!({"prune": true, "syncOptions": options.into_iter().flatten().collect::<Vec<_>>()});
    let [targets, live] = [&targets, &live].map(|texts| texts.iter().map(String::as_str).collect::<Vec<_>>());
    Driver::with(Cluster::new(&targets, &live), json!({"sync": sync, "retry": {"limit": rng.i8(0..2)}}))
}

/// The hooks that have been created, as attempt, target and phase.
type Runs = HashSet<(i64, usize, SyncPhase)>;

fn stages(body: &Value) -> Vec<(SyncPhase, i32)> {
    let traits = Traits::of(body);
    let runs_in = |phase: &SyncPhase| match traits.role() {
        Role::Resource => *phase == SyncPhase::Sync,
        _ => traits.runs_at(hook_type(*phase)),
    };
    PHASES.into_iter().filter(runs_in).map(|phase| (phase, traits.wave())).collect()
}

fn assert_finished_before(sync: &Driver, runs: &Runs, stage: (SyncPhase, i32)) {
    for (index, body) in sync.cluster.targets.iter().enumerate() {
        for (phase, _) in stages(body).into_iter().filter(|earlier| *earlier < stage) {
            if Traits::of(body).role() == Role::Hook {
                assert!(runs.contains(&(sync.run.state().retry_count, index, phase)), "{body} was skipped");
                let mut results = sync.run.state().sync_result.iter().flat_map(|result| &result.resources);
                let name = body["metadata"]["generateName"].as_str().unwrap_or(body.name());
                let result = results.find(|result| result.name.starts_with(name) && result.sync_phase == Some(phase));
                assert_eq!(result.unwrap().hook_phase, Some(Phase::Succeeded), "{body} was not awaited");
            } else {
                let live = &sync.cluster.live[&body.key()];
                assert_eq!(live.body, *body, "it was skipped");
                // A retry with ApplyOutOfSyncOnly passes over what the failed attempt applied, as in Argo CD.
                let passed_over = sync.run.options().apply_out_of_sync_only && sync.run.state().retry_count > 0;
                assert!(
                    passed_over || live.health.is_none_or(|health| health == HealthStatus::Healthy),
                    "{body} was not awaited"
                );
            }
        }
    }
}

fn check(sync: &Driver, runs: &mut Runs, action: &Action) {
    let declared = sync.cluster.targets.iter().find(|body| body.key() == action.key);
    match (&action.effect, action.reported_in) {
        (Effect::Delete { .. }, _) => {
            assert!(declared.is_none_or(|body| Traits::of(body).role() == Role::Hook), "{} is declared", action.key);
        }
        (Effect::Apply { item, .. } | Effect::CreateHook { item, .. }, Some(phase)) => {
            if phase != SyncPhase::SyncFail {
                assert_finished_before(sync, runs, (phase, Traits::of(&sync.cluster.targets[*item]).wave()));
            }
            if matches!(action.effect, Effect::CreateHook { .. }) && !action.key.name.starts_with("bad") {
                assert!(runs.insert((sync.run.state().retry_count, *item, phase)), "{} ran twice", action.key);
            }
        }
        _ => {}
    }
}

/// Returns false if it crashed.
fn act(sync: &mut Driver, runs: &mut Runs, rng: &mut Rng, mut actions: Vec<Action>) -> bool {
    rng.shuffle(&mut actions);
    let mut outcomes = Vec::new();
    for action in actions {
        if rng.u8(..10) == 0 {
            return false;
        }
        check(sync, runs, &action);
        let outcome = sync.cluster.perform(&action);
        outcomes.push((action, outcome));
    }
    sync.run.record(outcomes, sync.now);
    true
}

fn simulate(rng: &mut Rng) -> Phase {
    let (mut sync, mut runs) = (random_sync(rng), Runs::new());
    for _ in 0..5000 {
        let step = sync.step();
        let mut alive = rng.u8(..10) != 0;
        if alive && !matches!(step, Step::Act { persist_first: false, .. }) {
            sync.persist();
        }
        match step {
            _ if !alive => {}
            Step::Act { actions, .. } => alive = act(&mut sync, &mut runs, rng, actions),
            Step::Wait { .. } => sync.pass(1),
            Step::Finished => return finish(&sync, &runs),
        }
        if !alive || rng.u8(..10) == 0 {
            sync.pass(rng.u64(..2));
            sync.crash();
        }
        sync.cluster.tick_some(|| rng.u8(..3) == 0);
    }
    panic!("the sync does not end: {}", sync.run.state().message)
}

fn finish(sync: &Driver, runs: &Runs) -> Phase {
    let (state, cluster) = (sync.run.state(), &sync.cluster);
    assert!(!cluster.holds_any_hook(), "a finalizer was left");
    if state.phase == Phase::Succeeded {
        for (index, body) in cluster.targets.iter().enumerate() {
            for (phase, _) in stages(body) {
                let applied = cluster.live.get(&body.key()).is_some_and(|live| live.body == *body);
                assert!(runs.contains(&(state.retry_count, index, phase)) || (applied && phase == SyncPhase::Sync));
            }
        }
        let left_over = |item: &Item| {
            item.live.present().is_some_and(|live| live.traits.role() == Role::Resource && !live.deleting)
        };
        assert!(
            !cluster.items().iter().any(|item| item.target.is_none() && left_over(item)),
            "something was not pruned"
        );
    }
    state.phase
}

#[test]
fn crashes_never_repeat_a_hook_skip_a_wave_or_prune_what_is_declared() {
    let outcomes: Vec<_> = (0..600)
        .map(|seed| {
            println!("seed {seed}");
            simulate(&mut Rng::with_seed(seed))
        })
        .collect();
    for phase in [Phase::Succeeded, Phase::Failed] {
        assert!(outcomes.iter().filter(|outcome| **outcome == phase).count() > 50, "few syncs end as {phase:?}");
    }
}
