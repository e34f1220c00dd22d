//! Random apps, synced by a controller that may crash between any two effects, and whose writes may get no answer.
//!
//! `TRUEUP_SIMULATION_SEEDS` runs more seeds.

use std::collections::{HashMap, HashSet};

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

/// Says when the controller dies. Effects are its writes to objects and to its own state.
enum Fate {
    Random,
    /// Once, when so many more effects have been carried out.
    After(usize),
    Spared,
}

impl Fate {
    /// Asked before each effect.
    fn strikes(&mut self, rng: &mut Rng) -> bool {
        match self {
            Self::Random => return rng.u8(..10) == 0,
            Self::After(0) => *self = Self::Spared,
            Self::After(left) => {
                *left -= 1;
                return false;
            }
            Self::Spared => return false,
        }
        true
    }
}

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
fn act(sync: &mut Driver, runs: &mut Runs, (fate, rng): (&mut Fate, &mut Rng), mut actions: Vec<Action>) -> bool {
    rng.shuffle(&mut actions);
    let mut outcomes = Vec::new();
    for action in actions {
        if fate.strikes(rng) {
            return false;
        }
        let (is_unanswered, arrives) = (matches!(fate, Fate::Random) && rng.u8(..10) == 0, rng.bool());
        let outcome = (!is_unanswered || arrives).then(|| {
            check(sync, runs, &action);
            sync.cluster.perform(&action)
        });
        let lost = Outcome::Interrupted(Outage::ApiServer, "no answer".to_owned());
        outcomes.push((action, outcome.filter(|_| !is_unanswered).unwrap_or(lost)));
    }
    sync.run.record(outcomes, sync.now);
    true
}

fn simulate(seed: u64, fate: &mut Fate) -> Phase {
    let rng = &mut Rng::with_seed(seed);
    let (mut sync, mut runs) = (random_sync(rng), Runs::new());
    // Only what is refused or turns Degraded may fail an attempt: a retry for any other reason would run hooks again.
    let is_sound = sync
        .cluster
        .targets
        .iter()
        .chain(sync.cluster.live.values().map(|live| &live.body))
        .all(|body| body["metadata"]["generateName"].as_str().unwrap_or(body.name()).starts_with('o'));
    for _ in 0..5000 {
        let step = sync.step();
        let stores =
            !matches!(step, Step::Act { persist_first: false, .. }) && sync.stored.as_ref() != Some(sync.run.state());
        let mut alive = !(stores && fate.strikes(rng));
        if alive && stores {
            sync.persist();
        }
        match step {
            _ if !alive => {}
            Step::Act { actions, .. } => alive = act(&mut sync, &mut runs, (fate, rng), actions),
            Step::Wait { .. } => sync.pass(1),
            Step::Finished => {
                let state = sync.run.state();
                assert!(!is_sound || (state.phase, state.retry_count) == (Phase::Succeeded, 0), "{}", state.message);
                return finish(&sync, &runs);
            }
        }
        if !alive || (matches!(fate, Fate::Random) && fate.strikes(rng)) {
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

fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("TRUEUP_SIMULATION_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

#[test]
fn crashes_never_repeat_a_hook_skip_a_wave_or_prune_what_is_declared() {
    let mut outcomes = HashMap::<_, usize>::new();
    for seed in seeds(600) {
        println!("seed {seed}");
        *outcomes.entry(simulate(seed, &mut Fate::Random) == Phase::Succeeded).or_default() += 1;
    }
    assert!([true, false].iter().all(|succeeded| outcomes[succeeded] > 50), "{outcomes:?}");
}

#[test]
fn neither_does_one_crash_before_each_effect_in_turn() {
    let mut crashes = 0;
    for seed in seeds(60) {
        for effects in 0.. {
            println!("seed {seed}, after {effects} effects");
            let mut fate = Fate::After(effects);
            simulate(seed, &mut fate);
            if matches!(fate, Fate::After(_)) {
                break;
            }
            crashes += 1;
        }
    }
    assert!(crashes > 300, "{crashes}");
}
