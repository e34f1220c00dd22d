use std::{fs, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;
use trueup_object::pointer;

use super::{
    guesses::{Field, guesses},
    hotfix::{Hotfix, declaring},
    patch::FileChange,
    secrecy::Secrecy,
    spelling, text,
};

/// Rewrites the last document of `before` to read as that of `after` does.
fn rewritten(before: &str, after: &str) -> Option<String> {
    let wanted = text::documents(after).unwrap();
    text::rewrite(before, wanted.len() - 1, wanted.last().unwrap())
}

const EDITS: [(&str, &str); 22] = [
    ("# top\na: 1  # why\n\nb: x\n", "# top\na: 2  # why\n\nb: x\n"),
    ("a: 'é' # é\nb: \"x\"\nc: x\n", "a: 'it''s' # é\nb: \"y z\"\nc: \"yes\"\n"),
    ("a: 1\n---\n---\n# second\na: 1\n", "a: 1\n---\n---\n# second\na: 2\n"),
    ("a:\n    b: 1 # one\n# next\nc: 2\n", "a:\n    b: 1 # one\n    d: \"3\"\n# next\nc: 2\n"),
    ("a:\n  b: 1\n  c: 2 # gone\n  # kept\n  d: 3\n", "a:\n  b: 1\n  # kept\n  d: 3\n"),
    ("a:\n  b: 1\nc: 2\n", "a: {}\nc: 2\n"),
    ("a: {}  # none yet\nb:\nc: ~\n", "a:  # none yet\n  k: v\nb:\n  - 1\nc: 2\n"),
    ("a:\n- name: x\n  v: 1\n# z\n- name: z\n", "a:\n- name: x\n  v: 1\n- name: \"y\"\n  v: 2\n# z\n- name: z\n"),
    ("a:\n  - name: x\n  - name: z # z\n", "a:\n  - name: w\n  - name: z # z\n"),
    ("a:\n  - name: x\n    v: 1\n  - name: z # z\n", "a:\n  - name: z # z\n"),
    ("a:\n  - b\n", "a:\n  - first\n  - b\n"),
    ("a:\n  - v: 1\n    name: x\n", "a:\n  - name: x\n"),
    ("a: {b: 1, c: [x, z]} # flow\n", "a: {b: 2, c: [x, \"p,q\", z], d: e} # flow\n"),
    ("a: {b: 1, c: 2, d: 3}\n", "a: {c: 2}\n"),
    ("a: | # file\n    one\n\n    two\nb: 1\n", "a: | # file\n    one\n\n    three\nb: 1\n"),
    ("a: x # note\nb: 1\n", "a: |- # note\n  one\n  two\nb: 1\n"),
    ("a: |\n  one\n\n# next\nb: 1\n", "a: two\n\n# next\nb: 1\n"),
    ("a: &n 1\nb: *n\n", "a: &n 2\nb: 1\n"),
    ("a: &m\n  k: 1\nb:\n  <<: *m\n", "a: &m\n  k: 1\nb:\n  <<: *m\n  k: 2\n"),
    (
        "{\n  \"a\": 1,\n  \"b\": [\"x\"]\n}\n",
        "{\n  \"a\": \"x\",\n  \"b\": [\"x\", \"z\"],\n  \"c\": {\n    \"d\": 1\n  }\n}\n",
    ),
    ("a: 1", "a: 1\nb: 2"),
    ("# nothing yet\n", "# nothing yet\na:\n  b: 1\n"),
];

#[test]
fn an_edit_changes_its_own_bytes_and_no_others() {
    for (before, after) in EDITS {
        assert_eq!(rewritten(before, after).as_deref(), Some(after), "{before}");
        if before.contains('\n') {
            let [before, after] = [before, after].map(|text| format!("\u{feff}{}", text.replace('\n', "\r\n")));
            assert_eq!(rewritten(&before, &after), Some(after));
        }
    }
}

fn random(rng: &mut fastrand::Rng, depth: usize) -> Value {
    const TEXTS: [&str; 12] =
        ["a", "no", "", "1:30", "x: y", "# c", "two\nlines\n", " lead\n", "é'\"", "-", "007", "[,"];
    match rng.usize(..if depth == 0 { 3 } else { 6 }) {
        0 => rng.i32(-2..3).into(),
        1 => TEXTS[rng.usize(..TEXTS.len())].into(),
        2 => [Value::Null, true.into()][rng.usize(..2)].clone(),
        3 => (0..rng.usize(..4)).map(|_| random(rng, depth - 1)).collect(),
        _ => {
            (0..rng.usize(..4)).map(|_| (["name", "b", "on", "d/e"][rng.usize(..4)], random(rng, depth - 1))).collect()
        }
    }
}

#[test]
fn any_document_can_be_edited_into_any_other() {
    let mut rng = fastrand::Rng::with_seed(7);
    for _ in 0..400 {
        let [old, new] = [(); 2].map(|()| json!({"spec": random(&mut rng, 3), "z": 1}));
        for before in
            [spelling::block(&old, 0) + "\n", format!("{old:#}"), old.to_string(), trueup_object::yaml::write(&old)]
        {
            let after = text::rewrite(&before, 0, &new).unwrap_or_else(|| panic!("{before}\ninto {new}"));
            assert_eq!(text::documents(&after).unwrap(), std::slice::from_ref(&new));
            assert!(!before.starts_with('{') || serde_json::from_str::<Value>(&after).is_ok(), "{after}");
        }
    }
}

#[test]
fn a_live_field_finds_its_place_among_items_that_the_manifest_lacks() {
    let (web, proxy) = (json!({"name": "web", "image": "1"}), json!({"name": "proxy", "image": "p"}));
    let (a, b) = (json!({"name": "A", "value": "1"}), json!({"name": "B"}));
    let [http, taint] = [json!({"port": 80, "protocol": "TCP"}), json!({"key": "new", "effect": "E"})];
    for (manifest, live, pointer, desired, expected) in [
        (
            json!([web]),
            json!([proxy, {"name": "web", "image": "2"}]),
            "/1/image",
            json!("1"),
            json!([{"name": "web", "image": "2"}]),
        ),
        (
            json!([{"name": "web"}]),
            json!([{"name": "web", "env": [a]}]),
            "/0/env/0/value",
            json!(null),
            json!([{"name": "web", "env": [a]}]),
        ),
        (json!([a]), json!([a, b]), "/1", json!(null), json!([a, b])),
        (json!([a]), json!([b, a]), "/0/name", json!(null), json!([b, a])),
        (json!([{"port": 80}]), json!([]), "/0", http, json!([])),
        (json!([{"key": "old", "effect": "E"}]), json!([taint]), "/0/key", json!("old"), json!([taint])),
        (json!({"m": {"a/b": 1, "c": 2}}), json!({"m": {"c": 2}}), "/m/a~1b", json!(1), json!({"m": {"c": 2}})),
        (json!({}), json!({"m": {"a": 1, "b": 2}}), "/m/a", json!(null), json!({"m": {"a": 1}})),
    ] {
        let desired = Some(desired).filter(|value| !value.is_null());
        let hotfix = Hotfix { pointer: pointer.into(), desired, live: live.pointer(pointer).cloned() };
        assert!(hotfix.is_declared_by(&expected, &live), "{pointer} in {manifest}");
        assert_eq!(declaring(&manifest, &live, &[hotfix]), expected, "{pointer} in {manifest}");
    }
    let removal = Hotfix { pointer: "/0".into(), desired: Some(a.clone()), live: None };
    assert_eq!(declaring(&json!([a, b]), &json!([b]), &[removal]), json!([b]));
}

#[test]
fn the_likeliest_value_is_guessed_first() {
    let values = json!({
        "workers": 1, "replicaCount": 1, "image": {"repository": "shop/web", "tag": ""}, "podAnnotations": {},
        "resources": {"limits": {"cpu": "1"}}, "extraEnv": [], "port": "80",
    });
    let (env, cpu) = (json!([{"name": "A"}]), |cpu: &str| json!({"limits": {"cpu": cpu}}));
    for (key, old, new, below, expected) in [
        ("replicas", json!(1), json!(3), "", json!({"/replicaCount": 3})),
        ("port", json!(80), json!(81), "", json!({"/port": "81"})),
        ("image", json!("shop/web:1.0"), json!("shop/web:1.1"), "", json!({"/image/tag": "1.1"})),
        (
            "image",
            json!("r.io/shop/web:1"),
            json!("r.io/shop/fix:2"),
            "",
            json!({"/image/repository": "shop/fix", "/image/tag": "2"}),
        ),
        (
            "annotations",
            json!({"own": "1"}),
            json!({"own": "1", "a": "b"}),
            "/a",
            json!({"/podAnnotations": {"a": "b"}}),
        ),
        ("resources", cpu("1"), cpu("2"), "/limits/cpu", json!({"/resources/limits/cpu": "2"})),
        ("env", json!(null), env.clone(), "/0", json!({"/extraEnv": env})),
    ] {
        let [old, new] = [old, new].map(|side| json!({"kind": "Deployment", "metadata": {"name": "web"}, key: side}));
        let found = guesses(&values, &Field { old: &old, new: &new, path: &pointer::split(&format!("/{key}{below}")) });
        let first: Value = found[0].iter().map(|(path, value)| (pointer::join(path), value.clone())).collect();
        assert_eq!(first, expected, "{key}");
    }
}

fn applied(path: &str, old: &str, patch: &str) -> String {
    let home = TempDir::new().unwrap();
    fs::write(home.path().join(path), old).unwrap();
    fs::write(home.path().join("patch"), patch).unwrap();
    let done = Command::new("git").args(["apply", "patch"]).current_dir(home.path()).output().unwrap();
    assert!(done.status.success(), "{}\n{patch}", String::from_utf8_lossy(&done.stderr));
    fs::read_to_string(home.path().join(path)).unwrap()
}

#[test]
fn git_applies_each_form_of_patch() {
    let long: String = (0..9000).map(|line| format!("key{line}: 1\n")).collect();
    let far_apart = long.replace("key1: 1", "key1: 2").replace("key8990: 1", &"x".repeat(300));
    let crlf = ("a: 1\r\nb: 2\r\n", "a: 2\r\nb: 2\r\n");
    for (old, new) in EDITS.into_iter().chain([(long.as_str(), far_apart.as_str()), crlf, ("", "a: 1\n")]) {
        let (change, secrecy) = (FileChange { path: "my \"é\".yaml", old, new }, Secrecy::default());
        for patch in [change.unified(&secrecy), change.delta(&secrecy, false)] {
            assert_eq!(applied(change.path, old, &patch.unwrap()), new);
        }
    }
}

#[test]
fn no_line_of_context_holds_a_secret() {
    let mut secrecy = Secrecy::beside("image: postgres:17".into());
    secrecy.learn(&json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"user": "postgres"}}));
    assert!(!secrecy.is_in("postgres:18"));
    secrecy.learn(&json!({"apiVersion": "v1", "kind": "Secret", "data": {"key": "Y2FuYXJ5LXZhbHVl"}}));
    for (old, is_legible) in [
        ("key: canary-value\nsize: 1\nother: 0\nurl: db://me:canary-value@host\n", true),
        ("kind: Secret\ndata:\n  pin: canary\n---\nsize: 1\n---\ndata: {pin: canary}\nkind: \"Secret\"\n", true),
        ("size: 1\nadmin_password: canary\n", false),
        ("{size: 1, key: canary-value}\n", false),
    ] {
        let new = old.replace("size: 1", "size: 2");
        let change = FileChange { path: "values.yaml", old, new: &new };
        assert_eq!(change.unified(&secrecy).is_some(), is_legible, "{old}");
        let patch = change.unified(&secrecy).or_else(|| change.delta(&secrecy, false)).unwrap();
        assert!(!patch.contains("canary"), "{patch}");
        assert_eq!(applied(change.path, old, &patch), new);
    }
    let leak = FileChange { path: "values.yaml", old: "a: 1\n", new: "a: canary-value\n" };
    assert_eq!((leak.unified(&secrecy), leak.delta(&secrecy, false)), (None, None));
}
