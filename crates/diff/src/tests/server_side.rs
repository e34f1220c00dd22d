use super::*;

const US: &str = "argocd-controller";

fn pod(target: &str, live: &str, ours: &str, theirs: &str) -> Case {
    let spec = |pod| format!("spec: {{pod: {pod}}}");
    let set = |pod| format!("{{f:spec: {{f:pod: {pod}}}}}");
    let case = Case::new("Deployment", &spec(target), &spec(live)).server_side();
    case.owned(US, "Apply", &set(ours)).owned("other", "Update", &set(theirs))
}

#[test]
fn only_what_we_alone_own_is_removed() {
    let item = |name, set| format!(r#"{{f:env: {{'k:{{"name":"{name}"}}': {set}}}}}"#);
    let (whole, part) = ("{.: {}, f:name: {}}", "{f:value: {}}");
    let env = "{env: [{name: A}, {name: B, value: b}]}";
    for (target, live, ours, theirs, expected) in [
        ("{}", "{a: 1, b: 2}", "{f:a: {}}", "{f:b: {}}", "/a"),
        ("{}", "{a: 1}", "{f:a: {}}", "{f:a: {}}", ""),
        ("{a: 1}", "{a: 2}", "{}", "{f:a: {}}", "/a"),
        ("{limits: null}", "{limits: {cpu: '1'}}", "{}", "{f:limits: {f:cpu: {}}}", ""),
        ("{env: [{name: A}]}", env, &item("B", whole), &item("B", part), "/env/1"),
        ("{env: [{name: A}]}", env, &item("B", whole), &item("B", whole), ""),
        ("{env: [{name: B}]}", env, &item("B", part), "{}", "/env/1/value"),
        ("{env: [{name: B}, {name: A}]}", env, "{}", "{}", "/env"),
        ("{probes: [{}]}", "{probes: [{periodSeconds: 10}]}", "{f:probes: {}}", "{}", ""),
    ] {
        assert_eq!(pod(target, live, ours, theirs).paths().replace("/spec/pod", ""), expected, "{target} {ours}");
    }
}

#[test]
fn a_struct_that_git_empties_takes_two_applies() {
    let case = pod("{affinity: {}}", "{affinity: {nodeAffinity: 1}}", "{f:affinity: {f:nodeAffinity: {}}}", "{}");
    let kinds: Vec<_> = case.patches(Ignored::Overwrite).iter().map(|patch| patch.kind).collect();
    assert_eq!(kinds, [PatchType::Apply; 2]);
}

/// The managers and their fields after the handover.
fn handover(case: &Case) -> Value {
    let [first, apply] = case.patches(Ignored::Overwrite).try_into().unwrap();
    assert_eq!((first.body.text_at(&["metadata", "resourceVersion"]), apply.kind), ("7", PatchType::Apply));
    let entry = |entry: &Value| (entry.text_at(&["manager"]).to_owned(), entry["fieldsV1"].clone());
    first.body.list_at(&["metadata", "managedFields"]).iter().map(entry).collect()
}

#[test]
fn an_earlier_tools_fields_become_ours() {
    let case = Case::new("Secret", "data: {a: ''}", "data: {a: '', b: '', c: ''}").server_side();
    let case = case.owned(KUBECTL_MANAGER, "Update", "{f:data: {.: {}, f:b: {}}}");
    let case = case.owned(US, "Apply", "{f:stringData: {f:a: {}}}").owned("other", "Update", "{f:data: {f:c: {}}}");
    assert_eq!(case.paths(), "/data/b");
    assert_eq!(
        handover(&case),
        parse("{argocd-controller: {f:data: {.: {}, f:a: {}, f:b: {}}}, other: {f:data: {f:c: {}}}}")
    );
    assert_eq!(case.apply().dry_run(), None);
    let case = Case { mode: Mode::ServerSide { migrate_from: None }, ..case };
    assert_eq!(case.paths(), "");
    assert!(case.apply().dry_run().is_some());
}

#[test]
fn a_port_edited_by_hand_is_seized_so_that_the_apply_removes_it() {
    let port = r#"{f:spec: {f:ports: {'k:{"port":81,"protocol":"TCP"}': {}}}}"#;
    let case = Case::new("Service", "spec: {ports: [{port: 80}]}", "spec: {ports: [{port: 81, protocol: TCP}]}");
    let case = case.server_side().owned("editor", "Update", port);
    assert_eq!(handover(&case), json!({"editor": {}, US: parse(port)}));
    assert_eq!(case.apply().preview(Strategy::Local).predicted.list_at(&["spec", "ports"]).len(), 1);
}

#[test]
fn replicas_are_released_to_an_autoscaler() {
    let case = Case::new("Deployment", "spec: {paused: true}", "spec: {paused: true, replicas: 3}").server_side();
    let case = Case { autoscaled: true, ..case.owned(US, "Apply", "{f:spec: {f:paused: {}, f:replicas: {}}}") };
    assert_eq!(case.paths(), "");
    assert_eq!(handover(&case), parse("{argocd-controller: {f:spec: {f:paused: {}}}}"));
}

#[test]
fn a_webhooks_additions_count_only_on_request_and_its_rewrites_always() {
    let live = "{image: mirror/a, old: 1, env: [{name: A}]}";
    let case = pod("{image: a, env: [{name: A}]}", live, "{f:old: {}}", "{}");
    let answer = "metadata: {annotations: {seen: 'yes'}}, spec: {pod: {image: mirror/a, env: [{name: W}, {name: A}]}}";
    let answer = &object("Deployment", answer);
    assert_eq!(case.paths(), "/spec/pod/image /spec/pod/old");
    assert_eq!(case.paths_by(Strategy::DryRun { answer, include_webhooks: false }), "/spec/pod/old");
    let all = "/metadata/annotations/seen /spec/pod/env/0 /spec/pod/old";
    assert_eq!(case.paths_by(Strategy::DryRun { answer, include_webhooks: true }), all);
}
