use std::time::Duration;

use trueup_object::GroupKind;

use super::*;

pub(super) fn strings(pairs: &[(&str, &str)]) -> StringMap {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

pub(super) fn from_cm(pairs: &[(&str, &str)]) -> Settings {
    Settings::read(&SettingObjects { cm: strings(pairs), ..SettingObjects::default() })
}

pub(super) fn keys(problems: &[SettingProblem]) -> Vec<&str> {
    problems.iter().map(|problem| problem.key.as_str()).collect()
}

#[test]
fn a_key_wins_over_its_variable() {
    let environment = strings(&[("ARGOCD_RECONCILIATION_TIMEOUT", "5s"), ("ARGOCD_RECONCILIATION_JITTER", "1s")]);
    let cm = strings(&[("timeout.reconciliation", "1m")]);
    let read = Settings::read(&SettingObjects { cm, environment, ..SettingObjects::default() }).controller;
    assert_eq!((read.poll_interval, read.poll_jitter), (Duration::from_secs(60), Duration::from_secs(1)));
}

#[test]
fn nothing_is_ignored_in_silence() {
    let settings = from_cm(&[("timeout.reconciliation", "soon"), ("no.such.key", "1"), ("installationID", "east")]);
    assert_eq!(keys(&settings.problems), ["timeout.reconciliation"]);
    assert_eq!(keys(&settings.unsupported), ["no.such.key"]);
    assert!(from_cm(&[("resource.exclusions", "- kind: [Secret]")]).problems[0].problem.ends_with("field 0.kind"));
    assert!(from_cm(&[("application.sync.impersonation.enabled", "yes")]).controller.impersonation);
    assert!(from_cm(&[("application.resourceTrackingMethod", "labels")]).controller.tracking.is_err());
}

#[test]
fn a_variable_that_nothing_reads_is_reported() {
    let names = [
        "ARGOCD_EXEC_TIMEOUT",
        "ARGOCD_GIT_ATTEMPTS_COUNT",
        "ARGOCD_REDIS_SERVICE_HOST",
        "ARGOCD_SERVER_INSECURE",
        "HOME",
    ];
    let settings = Settings::read(&SettingObjects {
        environment: strings(&names.map(|name| (name, "1"))),
        ..SettingObjects::default()
    });
    assert_eq!(keys(&settings.unsupported), ["ARGOCD_GIT_ATTEMPTS_COUNT"]);
}

#[test]
fn an_unreadable_rule_touches_only_its_kind() {
    let key = "resource.customizations.ignoreDifferences.apps_Deployment";
    for unreadable in ["jsonPointers: [/spec", "jsonPointer: [/spec]", "jsonPointers: 7"] {
        let rules = from_cm(&[(key, unreadable)]).customizations;
        let problems = |kind| rules.covering(&kind).flat_map(|entry| keys(&entry.problems)).collect::<Vec<_>>();
        assert_eq!(problems(GroupKind::of("apps", "Deployment")), [key]);
        assert!(problems(GroupKind::SECRET).is_empty());
    }
}

#[test]
fn a_script_for_the_kind_itself_wins_over_a_pattern() {
    let rules = from_cm(&[
        ("resource.customizations", "'*.db.invalid/*':\n  health.lua: pattern\n"),
        ("resource.customizations.health.sql.db.invalid_Table", "exact"),
    ])
    .customizations;
    let script = |group, kind| rules.health_script(&GroupKind::new(group, kind))?.health_lua.as_deref();
    let found = [script("sql.db.invalid", "Table"), script("sql.db.invalid", "View"), script("", "Pod")];
    assert_eq!(found, [Some("exact"), Some("pattern"), None]);
}

#[test]
fn exclusions_beat_inclusions_which_hold_for_their_clusters_only() {
    let rules = from_cm(&[
        ("resource.exclusions", "- {apiGroups: [''], kinds: [Secret]}"),
        ("resource.inclusions", "- {apiGroups: [''], kinds: ['*'], clusters: ['https://edge-*']}"),
    ])
    .exclusions
    .unwrap();
    for (group, kind, server, excluded) in [
        ("", "Secret", "https://edge-1", true),
        ("", "Pod", "https://edge-1", false),
        ("apps", "Deployment", "https://edge-1", true),
        ("apps", "Deployment", "https://core", false),
        ("", "Event", "https://core", true),
    ] {
        assert_eq!(rules.excludes(&GroupKind::new(group, kind), server), excluded, "{kind} on {server}");
    }
}

#[test]
fn unreadable_actions_are_reported_and_stop_no_sync() {
    let key = "resource.customizations.actions.apps_Deployment";
    let older = "Service:\n  actions: |\n    definitions: [{name: drain, action.lua: return obj}]\n";
    let settings = from_cm(&[(key, "definitions: [{name: nameless}]"), ("resource.customizations", older)]);
    let rules = &settings.customizations;
    assert_eq!((keys(&settings.problems), settings.unsupported.len()), (vec![key], 0));
    assert!(rules.actions(&GroupKind::of("apps", "Deployment")).is_err());
    assert!(rules.entries.iter().all(|entry| entry.problems.is_empty()));
    assert_eq!(rules.actions(&GroupKind::of("", "Service")).unwrap().unwrap().definitions[0].lua, "return obj");
    assert_eq!(rules.actions(&GroupKind::SECRET), Ok(None));
}

#[test]
fn traces_need_an_address_and_a_doubt_means_tls() {
    let read = |params| Settings::read(&SettingObjects { params: strings(params), ..SettingObjects::default() });
    let off = read(&[("otlp.address", "http://collector"), ("otlp.insecure", "true")]);
    assert_eq!((keys(&off.problems), &off.traces, off.unsupported.len()), (vec!["otlp.address"], &None, 0));
    let on = read(&[("otlp.address", "[::1]:4317"), ("otlp.insecure", "no"), ("otlp.headers", "a=b==, c=d")]);
    let traces = on.traces.unwrap();
    let headers: Vec<_> = traces.headers.iter().map(|(name, value)| (name.as_str(), value.expose())).collect();
    assert_eq!((traces.insecure, headers), (false, vec![("a", "b=="), ("c", "d")]));
}
