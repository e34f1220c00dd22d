use jiff::{Timestamp, civil::DateTime};

use super::*;
use crate::cron::Schedule;

const AUTOMATED: Trigger = Trigger { manual: false, started_at: None };
const MANUAL: Trigger = Trigger { manual: true, started_at: None };

fn at(time: &str) -> Timestamp {
    format!("2027-03-{time}Z").parse().unwrap()
}

/// Three hours from the given hour of each day, for every app.
fn window(kind: &str, hour: u8) -> Value {
    json!({"kind": kind, "schedule": format!("0 {hour} * * *"), "duration": "3h", "applications": ["*"]})
}

fn verdict(windows: &[&Value], trigger: Trigger, now: &str) -> WindowVerdict {
    rules(json!({"syncWindows": windows})).windows(&APP, trigger, at(now))
}

fn is_open(windows: &[&Value], trigger: Trigger) -> bool {
    verdict(windows, trigger, "10T12:00:00").blocked.is_none()
}

#[test]
fn schedules_fire_when_robfig_crons_do() {
    // From Wednesday the 10th of March 2027, at noon.
    let cases = [
        ("* * * * *", "2027-03-10T12:00", "2027-03-10T12:01"),
        ("*/25 9-17/4 * * *", "2027-03-10T09:50", "2027-03-10T13:00"),
        ("50/5 23 ? * *", "2027-03-09T23:55", "2027-03-10T23:50"),
        ("0 0 * * SAT,sun", "2027-03-07T00:00", "2027-03-13T00:00"),
        ("0 0 1 jan-FEB *", "2027-02-01T00:00", "2028-01-01T00:00"),
        ("0 0 11 * mon", "2027-03-08T00:00", "2027-03-11T00:00"),
        ("0 0 */20 * fri", "2027-03-05T00:00", "2027-03-12T00:00"),
        ("0 0 */1 * fri", "2027-03-05T00:00", "2027-03-12T00:00"),
        ("0 0 29 2 *", "2024-02-29T00:00", "2028-02-29T00:00"),
    ];
    let now = DateTime::constant(2027, 3, 10, 12, 0, 0, 0);
    for (text, latest, next) in cases {
        let schedule = Schedule::parse(text).unwrap();
        assert_eq!((schedule.latest(now), schedule.next(now)), (latest.parse().ok(), next.parse().ok()), "{text}");
    }
    for text in [
        "",
        "@daily",
        "* * * * * *",
        "60 * * * *",
        "* * 0 * *",
        "* * * * 7",
        "5-1 * * * *",
        "*/0 * * * *",
        "1/2/3 * * * *",
        "* * L * *",
        ", * * * *",
        "é * * * *",
    ] {
        assert!(Schedule::parse(text).is_err(), "{text}");
    }
}

#[test]
fn deny_beats_allow_and_manual_sync_counts_only_if_every_blocking_window_has_it() {
    let (deny, allow, later_deny, later_allow) =
        (window("deny", 11), window("allow", 11), window("deny", 18), window("allow", 18));
    let [lenient_deny, lenient_allow] =
        [&deny, &later_allow].map(|window| with(window.clone(), json!({"manualSync": true})));
    let cases: [(&[&Value], _); 10] = [
        (&[], [true, true]),
        (&[&later_deny], [true, true]),
        (&[&later_allow], [false, false]),
        (&[&later_allow, &allow], [true, true]),
        (&[&allow, &deny], [false, false]),
        (&[&lenient_deny, &deny], [false, false]),
        (&[&lenient_deny, &later_deny], [false, true]),
        (&[&lenient_deny, &later_allow], [false, true]),
        (&[&lenient_allow], [false, true]),
        (&[&lenient_allow, &later_allow], [false, false]),
    ];
    for (windows, open) in cases {
        assert_eq!([AUTOMATED, MANUAL].map(|trigger| is_open(windows, trigger)), open, "{windows:?}");
    }
}

#[test]
fn a_window_covers_an_app_by_any_list_or_with_and_operator_by_all() {
    let cases = [
        (json!({"applications": ["other", "sh*"]}), true),
        (json!({"namespaces": ["prod-*"]}), true),
        (json!({"clusters": [IN_CLUSTER.server]}), true),
        (json!({"clusters": [IN_CLUSTER.name]}), true),
        (json!({"applications": ["prod-*"], "namespaces": ["sh*"], "clusters": ["edge-*"]}), false),
        (json!({"applications": ["other"], "namespaces": ["prod-*"]}), true),
        (json!({"applications": ["other"], "namespaces": ["prod-*"], "andOperator": true}), false),
        (json!({"applications": ["sh*"], "clusters": ["edge-*"], "andOperator": true}), false),
        (json!({"applications": ["sh*"], "namespaces": ["prod-*"], "andOperator": true}), true),
        (json!({}), false),
        (json!({"andOperator": true}), false),
    ];
    for (lists, covers) in cases {
        let deny = with(with(window("deny", 11), json!({"applications": []})), lists);
        assert_eq!(is_open(&[&deny], MANUAL), !covers, "{deny}");
    }
}

#[test]
fn the_verdict_says_when_it_may_change() {
    let in_zone = |zone| with(window("deny", 17), json!({"timeZone": zone}));
    let prefixed = with(window("deny", 0), json!({"schedule": "CRON_TZ=Asia/Kolkata 0 17 * * *"}));
    let constant = with(window("deny", 0), json!({"schedule": "* * * * *"}));
    let cases = [
        (window("deny", 11), "10T10:59:59", false, "10T11:00:00"),
        (window("deny", 11), "10T11:00:00", true, "10T14:00:00"),
        (window("deny", 11), "10T14:00:00", false, "11T11:00:00"),
        (window("allow", 23), "10T01:00:00", false, "10T02:00:00"),
        (constant, "10T12:00:30", true, "10T15:00:00"),
        (in_zone("Asia/Kolkata"), "10T12:00:00", true, "10T14:30:00"),
        (prefixed, "10T12:00:00", true, "10T14:30:00"),
        (in_zone("Nowhere/Else"), "10T12:00:00", false, "10T17:00:00"),
        // Summer time begins on the 28th.
        (in_zone("Europe/Berlin"), "27T20:00:00", false, "28T01:00:00"),
        (in_zone("Europe/Berlin"), "28T01:00:00", false, "28T15:00:00"),
    ];
    for (window, now, blocked, changes_at) in cases {
        let verdict = verdict(&[&window], AUTOMATED, now);
        assert_eq!((verdict.blocked.is_some(), verdict.changes_at), (blocked, Some(at(changes_at))), "{window} {now}");
    }
}

#[test]
fn a_sync_overruns_only_if_it_began_in_time_and_every_blocking_window_lets_it() {
    let overrun = |window| with(window, json!({"syncOverrun": true}));
    let (deny, allow, strict) = (overrun(window("deny", 11)), overrun(window("allow", 8)), window("deny", 11));
    let cases: [(&[&Value], _, _); 6] = [
        (&[&deny], Some("10T10:30:00"), true),
        (&[&deny], Some("10T11:30:00"), false),
        (&[&deny], None, false),
        (&[&deny, &strict], Some("10T10:30:00"), false),
        (&[&allow], Some("10T10:30:00"), true),
        (&[&allow], Some("10T07:30:00"), false),
    ];
    for (windows, started, open) in cases {
        assert_eq!(
            is_open(windows, Trigger { manual: false, started_at: started.map(at) }),
            open,
            "{windows:?} {started:?}"
        );
    }
}

#[test]
fn a_window_that_cannot_be_read_says_so() {
    for (change, problem, blocks) in [
        (json!({"schedule": "0 25 * * *"}), r#""25" is not a valid hour"#, true),
        (json!({"duration": "1d"}), r#""1d" is not a duration"#, true),
        (json!({"kind": "Deny"}), "neither allow nor deny", true),
        (json!({"duration": "1d", "applications": ["other"]}), "is not a duration", false),
        (json!({"timeZone": "Nowhere/Else"}), "UTC is used", false),
        (json!({"schedule": "0 0 30 2 *"}), "always active", false),
    ] {
        let rules =
            rules(json!({"syncWindows": [with(with(window("allow", 11), json!({"manualSync": true})), change)]}));
        assert!(matches!(rules.warnings(), [only] if only.contains(problem)), "{:?}", rules.warnings());
        let blocked = rules.windows(&APP, MANUAL, at("10T12:00:00")).blocked;
        assert_eq!(blocked.map(|reason| reason.contains(problem)), blocks.then_some(true), "{problem}");
    }
}
