use trueup_object::GroupKind;

use super::*;

fn ignoring(kind: &str, rule: &str, target: &str, live: &str) -> Case {
    Case::new(kind, target, live).last_applied(target).ruled(&format!("{{kind: '*', {rule}}}"), &[])
}

#[test]
fn a_rule_names_objects_by_pattern_name_and_namespace() {
    for (rule, applies) in [
        ("kind: Deploy*", true),
        ("kind: Deployment, name: one", true),
        ("kind: Deployment, name: o*", false),
        ("kind: Deployment, group: apps", false),
        ("kind: Deployment, namespace: other", false),
    ] {
        let case = Case::new("Deployment", "spec: {replicas: 1}", "spec: {replicas: 2}");
        let case = case.ruled(&format!("{{{rule}, jsonPointers: [/no/such, /spec/replicas]}}"), &[]);
        assert_eq!(case.paths().is_empty(), applies, "{rule}");
    }
}

#[test]
fn a_field_is_ignored_whichever_side_has_it() {
    let pointer = "jsonPointers: [/metadata/labels/a~1b]";
    let item = r#"jqPathExpressions: ['.spec.pod.env[] | select(.name == "B")']"#;
    let env = |names| format!("spec: {{pod: {{env: {names}}}}}");
    for (rule, target, live, expected) in [
        (pointer, "metadata: {labels: {a/b: x}}", "metadata: {}", ""),
        (pointer, "metadata: {labels: {a/b: x, c: x}}", "metadata: {}", "/metadata/labels/c"),
        (pointer, "metadata: {labels: null}", "metadata: {labels: {a/b: x}}", ""),
        (item, &env("[{name: A}, {name: B}]"), &env("[{name: B, value: b}, {name: A}]"), ""),
        (item, &env("[{name: B}, {name: A, value: b}]"), &env("[{name: A, value: a}]"), "/spec/pod/env/0/value"),
        ("jsonPointers: [/spec/pod/env/0/value]", &env("[{name: A, value: a}]"), &env("[{name: X}, {name: A}]"), ""),
    ] {
        assert_eq!(ignoring("Deployment", rule, target, live).paths(), expected, "{target} {live}");
    }
}

#[test]
fn respect_follows_the_items_of_a_list_without_keys() {
    let live = "spec: {routes: [{host: a, weight: 35}, {host: b, weight: 65}]}";
    for (target, sent) in [
        ("[{host: c, weight: 1}, {host: b, weight: 1}]", "[{host: c, weight: 35}, {host: b, weight: 65}]"),
        ("[{host: b, weight: 1}]", "[{host: b, weight: 65}]"),
        (
            "[{host: new, weight: 0}, {host: a, weight: 1}, {host: b}]",
            "[{host: new, weight: 0}, {host: a, weight: 35}, {host: b, weight: 65}]",
        ),
    ] {
        let case = ignoring(
            "Route",
            "jqPathExpressions: ['.spec.routes[].weight']",
            &format!("spec: {{routes: {target}}}"),
            live,
        );
        assert_eq!(case.patches(Ignored::Respect)[0].body["spec"]["routes"], parse(sent));
        assert_eq!(case.patches(Ignored::Overwrite)[0].body["spec"]["routes"], parse(target));
    }
}

#[test]
fn respect_keeps_a_secrets_key_that_git_has_in_string_data() {
    let case = ignoring("Secret", "jsonPointers: [/data/p]", "stringData: {p: old, u: a}", "data: {p: bmV3}");
    assert_eq!(case.patches(Ignored::Respect)[0].body["data"], parse("u: YQ=="));
    assert_eq!(case.server_side().patches(Ignored::Respect)[0].body["data"], parse("{p: bmV3, u: YQ==}"));
}

#[test]
fn the_workers_paths_are_ignored_too() {
    let case =
        ignoring("Route", "jqPathExpressions: ['.spec | .a, .b', .spec.c]", "spec: {a: 1, c: 1}", "spec: {a: 2}");
    assert_eq!(
        (case.rules.worker_expressions(), case.paths().as_str()),
        (&[".spec | .a, .b".to_owned()][..], "/spec/a")
    );
    let live = vec![vec!["spec".to_owned(), "a".to_owned()]];
    assert_eq!(Case { selected: Selected { target: Vec::new(), live }, ..case }.paths(), "");
}

#[test]
fn a_trusted_manager_is_trusted_with_its_own_fields_alone() {
    let spec =
        |value| format!("spec: {{replicas: {value}, pod: {{env: [{{name: A, value: v{value}}}], other: {value}}}}}");
    let case = ignoring("Deployment", "managedFieldsManagers: [scaler]", &spec(1), &spec(2));
    let owned = r#"{f:spec: {f:replicas: {}, f:pod: {.: {}, f:env: {'k:{"name":"A"}': {f:value: {}}}}}}"#;
    let case = case.owned("scaler", "Update", owned).owned("person", "Update", "{f:spec: {f:pod: {f:other: {}}}}");
    assert_eq!(case.paths(), "/spec/pod/other");
}

#[test]
fn settings_decide_what_counts_as_equal() {
    let known = "resource.customizations.knownTypeFields.Route";
    let options = "resource.compareoptions";
    let pod = "spec: {c: [{resources: {limits: {cpu: 0.5}}, tty: false, env: []}]}";
    for (kind, key, setting, target, live) in [
        (
            "Route",
            known,
            "[{field: spec.l.cpu, type: core/Quantity}]",
            "spec: {l: [{cpu: 2000m}]}",
            "spec: {l: [{cpu: '2'}]}",
        ),
        ("Route", known, "[{field: spec.d, type: meta/v1/Duration}]", "spec: {d: 1h}", "spec: {d: 1h0m0s}"),
        (
            "Route",
            known,
            "[{field: spec, type: core/v1/PodSpec}]",
            pod,
            "spec: {c: [{resources: {limits: {cpu: 500m}}}]}",
        ),
        (
            "ClusterRole",
            options,
            "ignoreAggregatedRoles: true",
            "aggregationRule: {}, rules: []",
            "aggregationRule: {}, rules: [a]",
        ),
    ] {
        assert_ne!(Case::new(kind, target, live).paths(), "", "{setting}");
        assert_eq!(Case::new(kind, target, live).ruled("", &[(key, setting)]).paths(), "", "{setting}");
    }
    let status = || Case::new("Route", "status: {a: 1}", "status: {a: 2}");
    assert_eq!(status().paths(), "");
    assert_eq!(status().ruled("", &[(options, "ignoreResourceStatusField: none")]).paths(), "/status/a");
}

#[test]
fn a_rule_that_can_have_no_effect_is_reported() {
    let cm = [("resource.customizations.knownTypeFields.Route", "[{field: a, type: apps/v1/Nothing}]")];
    let case = Case::new("Route", "", "").ruled("{kind: Route, jsonPointers: [spec/a]}", &cm);
    let [pointer, known] = case.rules.problems() else { panic!("{:?}", case.rules.problems()) };
    assert!(pointer.contains("spec/a") && known.contains("apps/v1/Nothing"));
}

#[test]
fn an_update_to_ignored_fields_keeps_the_digest() {
    let cm = [("resource.customizations.ignoreResourceUpdates.all", "jqPathExpressions: ['.spec.beat']")];
    let rules = UpdateRules::select(&GroupKind::new("", "Route"), &settings(&cm));
    let digest = |fields| rules.digest(&object("Route", fields), &[]);
    let before = digest("spec: {list: [1]}");
    assert_eq!(before, digest("metadata: {resourceVersion: '2'}, spec: {list: [1], beat: 2}, status: {a: 1}"));
    assert_ne!(before, digest("spec: {list: [2]}"));
}
