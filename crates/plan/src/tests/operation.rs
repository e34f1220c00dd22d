use std::time::Duration;

use serde_json::{Value, json};
use trueup_model::Phase::*;

use super::{
    cluster::Cluster,
    driver::{Driver, START},
};
use crate::*;

fn failing(retry: Value) -> Driver {
    Driver::with(Cluster::new(&["ConfigMap/bad"], &[]), json!({"sync": {"revision": "v1"}, "retry": retry}))
}

#[test]
fn retries_back_off_and_end_at_the_limit() {
    let cases: [(_, &[i64]); 5] = [
        (json!({}), &[]),
        (json!({"limit": 6}), &[10, 20, 40, 80, 160, 180]),
        (json!({"limit": 3, "backoff": {"duration": "2", "factor": 3, "maxDuration": "30s"}}), &[6, 18, 30]),
        (json!({"limit": 2, "backoff": {"duration": "0s"}}), &[1, 1]),
        (json!({"limit": 2, "backoff": {"factor": i64::MAX}}), &[180, 180]),
    ];
    for (retry, expected) in cases {
        let (mut sync, mut waits) = (failing(retry), Vec::new());
        while let (actions, Some(until)) = sync.drive() {
            assert_eq!((actions.as_str(), sync.run.state().phase), ("apply bad", Running));
            waits.push(until.duration_since(sync.now).as_secs());
            sync.crash();
            assert_eq!(sync.drive(), (String::new(), Some(until)));
            sync.now = until;
        }
        assert_eq!(waits, expected);
        assert_eq!((sync.run.state().phase, sync.run.state().retry_count), (Failed, expected.len() as i64));
    }
}

#[test]
fn a_backoff_that_cannot_be_read_is_named() {
    failing(json!({"limit": 1, "backoff": {"duration": "soon"}})).expect("apply bad", Error, "retry.backoff.duration");
}

#[test]
fn only_a_retry_with_refresh_lets_go_of_the_revision() {
    for (refresh, revision) in [(false, "v1"), (true, "")] {
        let mut sync = failing(json!({"limit": -1, "refresh": refresh}));
        let due = sync.drive().1.unwrap();
        assert_eq!(sync.run.retry_wait(&sync.spec, None, due), None);
        let result = sync.run.state().sync_result.as_ref().unwrap();
        assert_eq!((result.revision.as_str(), result.resources.len()), (revision, 0));
    }
}

#[test]
fn a_retry_runs_the_hooks_again() {
    let cluster = Cluster::new(&["Job/h hook=PreSync", "ConfigMap/bad"], &[]);
    let mut sync = Driver::with(cluster, json!({"sync": {}, "retry": {"limit": 1}}));
    sync.now = sync.drive().1.unwrap();
    sync.expect("delete h, run h, release h, apply bad", Failed, "(retried 1 times)");
}

#[test]
fn an_abort_is_retried_like_a_failure() {
    let mut sync = failing(json!({"limit": 1}));
    sync.run.abort("no render".to_owned(), START);
    sync.now = sync.run.retry_wait(&sync.spec, None, START).unwrap();
    assert_eq!(sync.run.retry_wait(&sync.spec, None, sync.now), None);
    sync.run.abort("no render".to_owned(), sync.now);
    sync.expect("", Error, "no render (retried 1 times)");
}

#[test]
fn termination_stops_running_hooks_even_in_a_closed_window_and_without_a_render() {
    let cluster = Cluster::new(&["Job/done hook=PreSync", "Job/hang hook=PreSync", "Job/alarm hook=SyncFail"], &[]);
    let mut sync = Driver::with(cluster, json!({"sync": {}, "retry": {"limit": -1}}));
    sync.drive();
    sync.blocked = Some("a freeze");
    sync.expect("", Running, "a freeze");
    sync.cluster.targets.clear();
    sync.run.terminate();
    sync.expect("release done + release hang, delete hang", Failed, "Operation terminated");
}

#[test]
fn the_timeout_ends_a_wait_and_a_backoff_alike() {
    for target in ["Deployment/hang", "Deployment/bad"] {
        let cluster = Cluster::new(&[target, "ConfigMap/b sync-wave=1"], &[]);
        let mut sync = Driver::with(cluster, json!({"sync": {}, "retry": {"limit": -1}}));
        sync.timeout = Some(Duration::from_secs(7));
        assert_eq!(sync.drive().1, Some(START + Duration::from_secs(7)));
        sync.pass(7);
        sync.expect("", Failed, "timeout");
    }
}

#[test]
fn an_operation_that_asks_for_nothing_is_an_error() {
    Driver::with(Cluster::default(), json!({})).expect("", Error, "no `sync` field");
}

#[test]
fn an_option_that_has_no_effect_is_named_in_the_message() {
    Driver::with_options(&["ConfigMap/a"], &[], &["Force=true"]).expect("apply a", Succeeded, "ignored: Force=true");
}

#[test]
fn a_long_error_keeps_its_beginning_and_its_end() {
    let mut sync = Driver::new(&["Job/a"], &[]);
    let Step::Act { mut actions, .. } = sync.step() else { panic!("no apply") };
    let error = format!("Job is invalid: {} field is immutable", "ü".repeat(5000));
    sync.run.record([(actions.remove(0), Outcome::Failed(error))], START);
    let message = &sync.result("a").message;
    assert!(message.len() < 1100 && message.starts_with("Job is invalid") && message.ends_with("immutable"));
}

#[test]
fn history_is_numbered_and_bounded() {
    let mut sync = Driver::new(&["ConfigMap/a"], &[]);
    let mut history = Vec::new();
    assert!(!record_history(&mut history, sync.run.state(), None));
    sync.drive();
    (0..3).for_each(|_| assert!(record_history(&mut history, sync.run.state(), Some(2))));
    let entries: Vec<_> = history.iter().map(|entry| (entry.id, entry.revision.as_str())).collect();
    assert_eq!(entries, [(1, "abcdef0123"), (2, "abcdef0123")]);
}

/// Answers the sync's next batch with an outage.
fn interrupt(sync: &mut Driver, outage: Outage) {
    let Step::Act { actions, .. } = sync.step() else { panic!("{}", sync.run.state().message) };
    sync.run.record(actions.into_iter().map(|action| (action, Outcome::Interrupted(outage, "away".into()))), sync.now);
}

#[test]
fn an_outage_is_waited_out_where_a_failure_would_cost_more() {
    let (plain, hooked) = (&["ConfigMap/a"][..], &["ConfigMap/a", "Job/h hook=PostSync"][..]);
    let (once, retried) = (json!({"sync": {}}), json!({"sync": {}, "retry": {"limit": 1}}));
    let resources = json!([{"kind": "ConfigMap", "name": "a"}]);
    let heal = json!({"sync": {"resources": resources}, "initiatedBy": {"automated": true}});
    for (targets, operation, outage, waits) in [
        (plain, &once, Outage::ApiServer, true),
        (plain, &heal, Outage::ApiServer, false),
        (hooked, &retried, Outage::Webhook, true),
        (hooked, &once, Outage::Webhook, false),
        (plain, &retried, Outage::Webhook, false),
    ] {
        let mut sync = Driver::with(Cluster::new(targets, &[]), operation.clone());
        interrupt(&mut sync, outage);
        sync.drive();
        let state = sync.run.state();
        assert!(state.message.contains("away"), "{}", state.message);
        assert_eq!(state.finished_at.is_none(), waits, "{operation} {outage:?}");
    }
}

#[test]
fn an_outage_fails_the_attempt_after_ten_minutes() {
    let mut sync = Driver::new(&["ConfigMap/a"], &[]);
    interrupt(&mut sync, Outage::ApiServer);
    while let (_, Some(until)) = sync.drive() {
        sync.now = until;
        interrupt(&mut sync, Outage::ApiServer);
    }
    assert_eq!((sync.run.state().phase, sync.now.duration_since(START).as_mins()), (Failed, 10));
}

#[test]
fn a_clock_that_is_set_moves_the_timeout_and_the_next_attempt_with_it() {
    for hours in [-5, 5] {
        let (mut sync, jump) = (failing(json!({"limit": 1})), jiff::SignedDuration::from_hours(hours));
        sync.timeout = Some(Duration::from_secs(60));
        let due = sync.drive().1.unwrap();
        sync.now += jump;
        sync.run.follow_clock(jump);
        assert_eq!(sync.drive(), (String::new(), Some(due + jump)));
    }
}

#[test]
fn an_attempt_that_ended_in_the_future_is_followed_as_if_it_had_just_ended() {
    let mut sync = failing(json!({"limit": 1}));
    sync.drive();
    sync.now -= Duration::from_secs(3600);
    sync.crash();
    assert_eq!(sync.drive().1, Some(sync.now + Duration::from_secs(10)));
}
