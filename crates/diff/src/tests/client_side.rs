use super::*;

#[test]
fn the_verdict_is_what_a_three_way_merge_changes() {
    // The last apply, Git, the cluster, and the differences.
    let table = [
        ("{env: [{name: A, value: a}]}", "same", "{env: [{name: B}, {name: A, value: a}], extra: 1}", ""),
        ("{env: [{name: A, value: a}]}", "same", "{env: [{name: B}, {name: A, value: b}]}", "/env/1/value"),
        ("{env: [{name: A}, {name: B}]}", "{env: [{name: B}]}", "{env: [{name: A}, {name: B}]}", "/env/0"),
        ("{env: [{name: A}, {name: B}]}", "same", "{env: [{name: B}, {name: A}]}", "/env"),
        ("{env: [{name: A}]}", "same", "{env: [{name: A}, {name: A, value: override}]}", "/env/1"),
        ("{env: [{name: A, value: a}]}", "same", "{env: [{name: A, valueFrom: {}}]}", "/env/0/value /env/0/valueFrom"),
        ("{env: [{name: A, value: ''}], limits: {}, hostPID: false}", "same", "{env: [{name: A}]}", ""),
        ("{hostPID: false}", "same", "{hostPID: true}", "/hostPID"),
        ("{hostUsers: false}", "same", "{}", "/hostUsers"),
        ("{limits: {cpu: 0.5, memory: 2048Mi}}", "same", "{limits: {cpu: 500m, memory: 2Gi}}", ""),
        ("{limits: {a/b: 1}}", "same", "{}", "/limits/a~1b"),
        ("{probes: [{periodSeconds: 0}]}", "same", "{probes: [{periodSeconds: 10}]}", ""),
        ("{probes: [{}]}", "same", "{probes: [{periodSeconds: 5}]}", "/probes/0/periodSeconds"),
        ("{}", "{extra: null}", "{extra: 1}", "/extra"),
        ("{misspelt: 1}", "same", "{}", "/misspelt"),
        ("{serviceAccountName: a}", "{}", "{serviceAccountName: a, serviceAccount: a}", "/serviceAccountName"),
    ];
    for (last, target, live, expected) in table {
        let pod = |pod| format!("spec: {{pod: {}}}", if pod == "same" { last } else { pod });
        let case = Case::new("Deployment", &pod(target), &pod(live)).last_applied(&pod(last));
        assert_eq!(case.paths().replace("/spec/pod", ""), expected, "{last} {target} {live}");
        assert_eq!(case.patches(Ignored::Overwrite).is_empty(), expected.is_empty(), "{last} {target} {live}");
    }
}

#[test]
fn a_custom_kinds_list_may_be_filled_in_but_not_changed() {
    for (last, target, live, expected) in [
        ("[{host: a}]", "[{host: a}]", "[{host: a, scheme: https, id: 1}]", ""),
        ("[{host: a, id: 1}]", "[{host: a}]", "[{host: a, scheme: https, id: 1}]", "/spec/backends/0/id"),
        ("[{host: a}]", "[{host: a}]", "[{host: a}, {host: b}]", "/spec/backends"),
        ("[]", "[{id: 9007199254740993}]", "[{id: 9007199254740992}]", "/spec/backends/0/id"),
    ] {
        let spec = |backends| format!("spec: {{backends: {backends}}}");
        for kind in ["Route", "Unpublished"] {
            let live = if kind == "Route" { spec(live) } else { spec(live).replace("scheme: https,", "") };
            assert_eq!(Case::new(kind, &spec(target), &live).last_applied(&spec(last)).paths(), expected, "{live}");
        }
    }
}

fn only_patch(case: &Case) -> (PatchType, Value) {
    let [Patch { kind, mut body }] = case.patches(Ignored::Overwrite).try_into().unwrap();
    let metadata = body.map_at_mut(&["metadata"]);
    metadata.remove("annotations");
    if metadata.is_empty() {
        body.map_at_mut(&[]).remove("metadata");
    }
    (kind, body)
}

#[test]
fn a_strategic_patch_names_only_what_changes() {
    let last = "metadata: {finalizers: [old]}, spec: {selector: {a: 1}, pod: {env: [{name: A}, {name: B}]}}";
    let live = "metadata: {finalizers: [old, theirs]}, spec: {selector: {a: 1}, strategy: {rollingUpdate: {}}, \
        pod: {env: [{name: A}, {name: X}, {name: B}]}}";
    let target = "metadata: {finalizers: [new]}, spec: {selector: {a: 1, b: 2}, strategy: {type: Recreate}, \
        pod: {env: [{name: B, value: b}]}}";
    let expected = "{metadata: {finalizers: [new], $deleteFromPrimitiveList/finalizers: [old], \
        $setElementOrder/finalizers: [new, theirs]}, spec: {selector: {a: 1, b: 2}, \
        strategy: {type: Recreate, rollingUpdate: null}, \
        pod: {env: [{name: B, value: b}, {name: A, $patch: delete}], $setElementOrder/env: [{name: X}, {name: B}]}}}";
    let case = Case::new("Deployment", target, live).last_applied(last);
    assert_eq!(only_patch(&case), (PatchType::Strategic, parse(expected)));
}

#[test]
fn a_list_with_a_repeated_key_is_sent_whole_under_a_guard() {
    let before = "spec: {pod: {env: [{name: M, value: old}, {name: Z}, {name: M, value: new}]}}";
    let target = "spec: {pod: {env: [{name: Z}, {name: M, value: new}]}}";
    let expected = parse(&format!("{{metadata: {{resourceVersion: '7'}}, {target}}}"));
    assert_eq!(only_patch(&Case::new("Deployment", target, before).last_applied(before)), (PatchType::Merge, expected));
}

#[test]
fn ports_are_told_apart_by_protocol_and_healed_by_name() {
    let both = "spec: {ports: [{name: t, port: 53}, {name: u, port: 53, protocol: UDP}]}";
    assert_eq!(Case::new("Service", both, both).last_applied(both).paths(), "");
    let declared = "spec: {type: NodePort, ports: [{name: web, port: 80}]}";
    let edited = "spec: {type: NodePort, ports: [{name: web, port: 81, targetPort: 80, nodePort: 30000}]}";
    assert_eq!(Case::new("Service", declared, edited).last_applied(declared).paths(), "/spec/ports/0/port");
}

#[test]
fn a_key_dropped_from_string_data_leaves_data() {
    let case = Case::new("Secret", "stringData: {kept: a}", "data: {kept: YQ==, old: Yg==, theirs: Yw==}");
    let case = case.last_applied("stringData: {kept: a, old: b}");
    assert_eq!(only_patch(&case).1, parse("data: {old: null}"));
    assert!(!format!("{:?} {:?}", case.apply().compare(Strategy::Local), case.apply().dry_run()).contains("Yg=="));
}

#[test]
fn replicas_that_git_hands_to_an_autoscaler_stay() {
    let case = Case::new("Deployment", "spec: {}", "spec: {replicas: 3}").last_applied("spec: {replicas: 3}");
    assert_eq!(case.paths(), "/spec/replicas");
    let case = Case { autoscaled: true, ..case };
    assert_eq!((case.paths().as_str(), only_patch(&case).1), ("", json!({})));
    assert_eq!(case.apply().replacement(Ignored::Overwrite)["spec"]["replicas"], 3);
}

#[test]
fn last_applied_is_written_as_kubectl_writes_it() {
    let body = create_body(&object("Secret", "metadata: {uid: x, labels: null}, stringData: {a: '<'}"));
    let text = r#"{"apiVersion":"v1","kind":"Secret","metadata":{"annotations":{},"labels":null,"name":"one","uid":"x"},"stringData":{"a":"\u003c"}}"#;
    let metadata = json!({"name": "one", "annotations": {LAST_APPLIED: format!("{text}\n")}});
    assert_eq!(body, json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"a": "PA=="}}));
}

#[test]
fn a_binding_is_recreated_only_for_another_valid_role() {
    for (role, recreated) in
        [("kind: Role, name: b", true), ("kind: Role, name: a", false), ("kind: role, name: b", false)]
    {
        let case = Case::new("RoleBinding", &format!("roleRef: {{{role}}}"), "roleRef: {kind: Role, name: a}");
        assert_eq!(matches!(case.apply().write(Ignored::Overwrite), Write::Recreate(_)), recreated, "{role}");
    }
}

#[test]
fn only_label_tracking_excuses_a_missing_annotation() {
    let tracked = |app| format!("annotations: {{argocd.argoproj.io/tracking-id: {app}}}");
    let label = "labels: {app.kubernetes.io/instance: shop}";
    for (live, in_sync) in
        [(String::new(), false), (label.to_owned(), true), (format!("{label}, {}", tracked("b")), false)]
    {
        let live = format!("metadata: {{{live}}}");
        let case = Case::new("Secret", &format!("metadata: {{{}}}", tracked("a")), &live).last_applied(&live);
        assert_eq!(case.paths().is_empty(), in_sync, "{live}");
    }
}
