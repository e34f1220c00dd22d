mod builtin;
mod operators;
mod robustness;

use serde_json::Value;
use trueup_model::{Health, HealthStatus};
use trueup_object::yaml;

/// `kind` is `group/Kind`, and `fields` the inside of a YAML flow map.
fn object(kind: &str, fields: &str) -> Value {
    let (group, kind) =
        kind.rsplit_once('/').map_or((String::new(), kind), |(group, kind)| (format!("{group}/"), kind));
    let text = format!("{{apiVersion: {group}v1, kind: {kind}, {fields}}}");
    yaml::read(text.as_bytes()).expect("the test's YAML").remove(0).value
}

/// A status from `Type=Status` or `Type=Status/Reason` words.
fn with_conditions(words: &str) -> String {
    let condition = |word: &str| {
        let (kind, rest) = word.split_once('=').expect("Type=Status");
        let (status, reason) = rest.split_once('/').unwrap_or((rest, ""));
        format!("{{type: {kind}, status: '{status}', reason: '{reason}'}}")
    };
    format!("status: {{conditions: [{}]}}", words.split(' ').map(condition).collect::<Vec<_>>().join(", "))
}

fn assess(kind: &str, fields: &str) -> Option<Health> {
    trueup_health::assess(&object(kind, fields), false)
}

#[track_caller]
fn expect(kind: &str, cases: &[(HealthStatus, &str)]) {
    for (status, fields) in cases {
        let health = assess(kind, fields);
        assert_eq!(health.as_ref().map(|health| health.status), Some(*status), "{kind} {fields}: {health:?}");
    }
}

#[track_caller]
fn expect_conditions(kind: &str, cases: &[(HealthStatus, &str)]) {
    for (status, words) in cases {
        expect(kind, &[(*status, &with_conditions(words))]);
    }
}
