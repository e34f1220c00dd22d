use std::time::Duration;

use jiff::Timestamp;
use trueup_model::{Application, SyncStatus};
use trueup_object::ObjectKey;

use super::*;
use crate::DifferenceKind::*;

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn source() -> Value {
    json!({"repoURL": "https://git.invalid/shop", "path": "app"})
}

fn last(phase: &str, revision: &str, sync: Value) -> Value {
    let operation = json!({"sync": sync, "initiatedBy": {"automated": true}});
    let result = json!({"revision": revision, "source": source()});
    json!({"operationState": {"operation": operation, "phase": phase, "message": "why", "startedAt": NOW, "syncResult": result}})
}

fn app(automated: Value, status: Value) -> Application {
    let policy = json!({"automated": automated, "syncOptions": ["PruneLast=true"]});
    let spec = json!({"project": "team", "destination": {}, "source": source(), "syncPolicy": policy});
    typed(json!({"metadata": {}, "spec": spec, "status": status}))
}

fn healing_app() -> Application {
    app(json!({"prune": true, "selfHeal": true}), last("Succeeded", "new", json!({})))
}

fn key(number: usize) -> ObjectKey {
    ObjectKey::new("", "ConfigMap", "shop", &format!("o{number}"))
}

#[derive(Default)]
struct Situation {
    backoff: HealBackoff,
    window: WindowVerdict,
    hold: Option<hold::Placed>,
    nothing_declared: bool,
    elapsed: u64,
}

impl Situation {
    fn now(&self) -> Timestamp {
        NOW + Duration::from_secs(self.elapsed)
    }

    fn decide(&self, app: &Application, kinds: &[DifferenceKind]) -> Decision {
        let differences: Vec<_> =
            kinds.iter().enumerate().map(|(n, kind)| Difference { key: key(n), kind: *kind }).collect();
        let comparison = Comparison {
            status: if kinds.is_empty() && !namespace_metadata_changed(app) {
                SyncStatus::Synced
            } else {
                SyncStatus::OutOfSync
            },
            deployment: Deployment {
                sources: app.spec.all_sources(),
                revisions: &vec!["new".to_owned(); app.spec.all_sources().len()],
            },
            hold: self.hold.as_ref(),
            declared: usize::from(!self.nothing_declared),
            differences: &differences,
            window: &self.window,
        };
        auto_sync(app, &comparison, &self.backoff, self.now())
    }

    /// `sync`, `heal o0 o1`, `wait` or `nothing`, with `!` for a SyncError.
    fn brief(&self, app: &Application, kinds: &[DifferenceKind]) -> String {
        let decision = self.decide(app, kinds);
        let next = match decision.next {
            Next::Sync(_) => "sync".to_owned(),
            Next::Heal(operation) => {
                operation.sync.unwrap().resources.iter().fold("heal".into(), |all, r| format!("{all} {}", r.name))
            }
            Next::Wait { .. } => "wait".to_owned(),
            Next::Nothing => "nothing".to_owned(),
        };
        format!("{next}{}", if decision.error.is_some() { "!" } else { "" })
    }
}

#[test]
fn what_starts_a_sync_or_a_heal() {
    let (plain, full) = (json!({}), json!({"prune": true, "selfHeal": true}));
    let [old, deployed, failed] =
        [("Failed", "old"), ("Succeeded", "new"), ("Error", "new")].map(|(p, r)| last(p, r, json!({})));
    let failed_heal = last("Failed", "new", json!({"resources": [{"kind": "ConfigMap", "name": "o0"}]}));
    let dry_run = last("Succeeded", "new", json!({"dryRun": true}));
    let entry = json!({"id": 0, "deployedAt": NOW, "revision": "new", "source": source()});
    let dry_run_after_sync = with(dry_run.clone(), json!({"history": [entry]}));
    let cases: [(&Value, &Value, &[DifferenceKind], _); 19] = [
        (&Value::Null, &old, &[Changed], "nothing"),
        (&json!({"enabled": false}), &old, &[Changed], "nothing"),
        (&plain, &json!({}), &[Changed], "sync"),
        (&plain, &old, &[Changed], "sync"),
        (&full, &old, &[], "nothing"),
        (&plain, &old, &[Extra, Kept], "nothing"),
        (&full, &old, &[Extra], "sync"),
        (&full, &old, &[Kept], "sync"),
        (&full, &old, &[Volatile], "nothing"),
        (&full, &failed, &[Changed], "nothing!"),
        (&full, &failed, &[], "nothing"),
        (&plain, &deployed, &[Changed], "nothing"),
        (&full, &deployed, &[Changed, Volatile, Extra, Kept, Deleting], "heal o0 o2"),
        (&json!({"selfHeal": true}), &deployed, &[Extra, Changed], "heal o1"),
        (&full, &deployed, &[Kept, Deleting, Volatile], "nothing"),
        (&full, &failed_heal, &[Changed], "heal o0!"),
        (&plain, &failed_heal, &[Changed], "nothing"),
        (&full, &dry_run, &[Changed], "sync"),
        (&full, &dry_run_after_sync, &[Changed], "heal o0"),
    ];
    for (automated, status, kinds, expected) in cases {
        let found = Situation::default().brief(&app(automated.clone(), status.clone()), kinds);
        assert_eq!(found, expected, "{automated} {status} {kinds:?}");
    }
}

#[test]
fn edits_to_the_app_count_like_a_new_revision() {
    type Edit = fn(&mut Application);
    let cases: [(Edit, &[DifferenceKind], _); 5] = [
        (|app| app.spec.source.as_mut().unwrap().path = "other".to_owned(), &[Changed], "sync"),
        (|app| app.spec.source.as_mut().unwrap().helm = Some(Box::default()), &[Changed], "heal o0"),
        (
            |app| app.spec.sync_policy.as_mut().unwrap().managed_namespace_metadata = Some(Default::default()),
            &[],
            "sync",
        ),
        (|app| app.operation = Some(Default::default()), &[Changed], "nothing"),
        (|app| app.metadata.deletion_timestamp = Some(NOW.into()), &[Changed], "nothing"),
    ];
    for (edit, kinds, expected) in cases {
        let mut app = healing_app();
        edit(&mut app);
        assert_eq!(Situation::default().brief(&app, kinds), expected);
    }
}

#[test]
fn the_operation_pins_the_revision_and_only_a_full_sync_retries() {
    let operation = |app: &Application| match Situation::default().decide(app, &[Changed]).next {
        Next::Sync(operation) | Next::Heal(operation) => json!(operation),
        other => panic!("{other:?}"),
    };
    let mut app = healing_app();
    let sync = json!({"prune": true, "syncOptions": ["PruneLast=true"]});
    let resources = json!([{"kind": "ConfigMap", "name": "o0", "namespace": "shop"}]);
    let heal = json!({"source": source(), "revision": "new", "resources": resources, "autoHealAttemptsCount": 1});
    assert_eq!(operation(&app), json!({"sync": with(sync.clone(), heal), "initiatedBy": {"automated": true}}));

    app.spec.sources = typed(json!([source(), source()]));
    let full = with(sync, json!({"sources": app.spec.sources, "revisions": ["new", "new"]}));
    assert_eq!(operation(&app), json!({"sync": full, "initiatedBy": {"automated": true}, "retry": {"limit": 5}}));
}

#[test]
fn an_app_is_pruned_to_nothing_only_with_allow_empty() {
    let situation = Situation { nothing_declared: true, ..Situation::default() };
    let mut app = healing_app();
    assert_eq!(situation.brief(&app, &[Extra]), "nothing!");
    app.status.operation_state = None;
    assert_eq!(situation.brief(&app, &[Extra]), "nothing!");
    app.spec.sync_policy.as_mut().unwrap().automated.as_mut().unwrap().allow_empty = Some(true);
    assert_eq!(situation.brief(&app, &[Extra]), "sync");
}

#[test]
fn a_closed_window_is_waited_for_only_if_there_is_work() {
    let window = WindowVerdict { blocked: Some("a freeze".to_owned()), changes_at: Some(NOW) };
    let situation = Situation { window, ..Situation::default() };
    let decision = situation.decide(&healing_app(), &[Changed]);
    assert_eq!(
        (decision.next, decision.reason.as_str(), decision.recheck_at),
        (Next::Wait { until: Some(NOW) }, "a freeze", Some(NOW))
    );
    assert_eq!(situation.brief(&healing_app(), &[]), "nothing");
}

#[test]
fn an_object_that_does_not_stay_healed_waits_ever_longer_and_the_others_do_not() {
    for (settled, expected) in [(true, [0, 0, 0, 0, 10, 20, 40]), (false, [10, 20, 40, 80, 160, 300, 300])] {
        let (mut situation, app) = (Situation::default(), healing_app());
        let waits = expected.map(|_| {
            assert_eq!(situation.brief(&app, &[Changed]), "heal o0");
            let now = situation.now();
            situation.backoff.record(&key(0), settled, now);
            let Some(until) = situation.decide(&app, &[Changed]).recheck_at else { return 0 };
            assert_eq!(
                [&[Changed][..], &[Changed, Changed]].map(|kinds| situation.brief(&app, kinds)),
                ["wait", "heal o1"]
            );
            let wait = until.duration_since(now).as_secs().unsigned_abs();
            situation.elapsed += wait;
            wait
        });
        assert_eq!(waits, expected);

        situation.elapsed += 10;
        let now = situation.now();
        situation.backoff.record(&key(0), true, now);
        assert_eq!(situation.brief(&app, &[Changed]), "heal o0");
    }
}

#[test]
fn what_is_withheld_starts_nothing_and_catches_up_even_without_self_heal() {
    let (pruning, full) = (json!({"prune": true}), json!({"prune": true, "selfHeal": true}));
    let [old, deployed] = ["old", "new"].map(|revision| last("Succeeded", revision, json!({})));
    let skipped = |name| json!({"group": "", "version": "v1", "kind": "ConfigMap", "namespace": "shop", "name": name, "message": SKIPPED_FOR_HOLD});
    let mut owing = deployed.clone();
    owing["operationState"]["syncResult"]["resources"] = json!([skipped("o0"), skipped("o2")]);
    let cases: [(&Value, &Value, &[DifferenceKind], _); 7] = [
        (&full, &old, &[Held, Braked], "wait"),
        (&full, &old, &[Braked, Changed], "sync"),
        (&full, &old, &[Released], "sync"),
        (&full, &deployed, &[Held, Changed, Braked], "heal o1"),
        (&pruning, &deployed, &[Released, Changed], "heal o0"),
        (&pruning, &owing, &[Held, Changed], "wait"),
        (&pruning, &owing, &[Changed, Changed, Held], "heal o0 o2"),
    ];
    for (automated, status, kinds, expected) in cases {
        let found = Situation::default().brief(&app(automated.clone(), status.clone()), kinds);
        assert_eq!(found, expected, "{automated} {kinds:?}");
    }
}

#[test]
fn a_hold_stops_syncs_and_heals_and_is_quoted() {
    let hold = trueup_model::own::Hold { until: "later".into(), reason: "incident".into(), by: "ana".into() };
    let hold = Some(hold::Placed { scope: hold::Scope::Project, name: "team".into(), hold });
    let held = Situation { hold, ..Situation::default() };
    for app in [healing_app(), app(json!({}), json!({}))] {
        let Decision { next, reason, .. } = held.decide(&app, &[Changed]);
        let expected = "the project team is on hold until later by ana: incident";
        assert_eq!((next, reason.as_str()), (Next::Wait { until: None }, expected));
    }
}

#[test]
fn an_app_is_healed_to_its_last_sync_only_while_nothing_newer_has_been_tried() {
    let history = json!({"history": [{"id": 0, "deployedAt": NOW, "revision": "old", "source": source()}]});
    let some = json!({"resources": [{"kind": "ConfigMap", "name": "o0"}]});
    for (status, is_healable) in [
        (last("Succeeded", "old", json!({})), true),
        (last("Failed", "old", some.clone()), true),
        (last("Succeeded", "new", json!({"dryRun": true})), true),
        (last("Failed", "new", json!({})), false),
        (last("Succeeded", "new", some), false),
    ] {
        let app = app(json!({}), with(status.clone(), history.clone()));
        assert_eq!(Deployment::healable(&app.status).is_some(), is_healable, "{status}");
    }
}

#[test]
fn a_sync_that_only_a_webhooks_outage_has_failed_is_tried_again() {
    let result = |message: &str| json!({"group": "", "version": "v1", "namespace": "shop", "kind": "ConfigMap", "name": "o0", "status": "SyncFailed", "message": message});
    let (outage, refusal) =
        (result("failed calling webhook \"gate\": timeout"), result("the webhook denied the request"));
    let hook = json!({"group": "batch", "version": "v1", "namespace": "shop", "kind": "Job", "name": "migrate", "hookType": "PreSync", "hookPhase": "Succeeded"});
    for (heals, results, expected) in [
        (true, json!([outage]), ["wait!", "sync"]),
        (false, json!([outage]), ["nothing!"; 2]),
        (true, json!([outage, refusal]), ["nothing!"; 2]),
        (true, json!([hook, outage]), ["nothing!"; 2]),
        (true, json!([]), ["nothing!"; 2]),
    ] {
        let mut status = last("Failed", "new", json!({}));
        status["operationState"]["finishedAt"] = json!(NOW);
        status["operationState"]["syncResult"]["resources"] = results;
        let app = app(json!({"selfHeal": heals}), status);
        assert_eq!(
            [59, 60].map(|elapsed| Situation { elapsed, ..Situation::default() }.brief(&app, &[Changed])),
            expected
        );
    }
}

#[test]
fn a_heal_that_holds_ends_the_backoff_of_those_that_failed() {
    let mut backoff = HealBackoff::default();
    backoff.record(&key(0), false, NOW);
    let later = backoff.waits_until(&key(0), NOW).unwrap();
    backoff.record(&key(0), true, later);
    assert_eq!(backoff.waits_until(&key(0), later), None);
}
