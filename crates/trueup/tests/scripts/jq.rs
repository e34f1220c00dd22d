use serde_json::{Value, json};
use trueup_script::{JQ_LIMIT, JqSkipped, ScriptError};

use crate::scripts;

#[tokio::test]
async fn paths_are_those_that_jq_would_delete() {
    let document =
        json!({"list": [10, 11, 12, 13], "env": [{"name": "A"}, {"name": "B", "from": {"x": 1}}], "a.b": null});
    let scripts = scripts();
    for (expression, paths) in [
        (".list[1, 0, 1]", json!([["list", 0], ["list", 1]])),
        (".list[-1]", json!([["list", 3]])),
        (".list[-9], .list[9]", json!([])),
        (".list[1:-1]", json!([["list", 1], ["list", 2]])),
        (".list[2:][0]", json!([["list", 2]])),
        (".list[3:1]", json!([])),
        (".nowhere.deeper, .nowhere[]?.x", json!([])),
        (r#"."a.b" # a comment"#, json!([["a.b"]])),
        (r#".env[] | select(.name == "B")"#, json!([["env", 1]])),
        (r#".env[] | select(.name | IN("A", "C")) | .name"#, json!([["env", 0, "name"]])),
        (r#".env[] | select(.name | test("^b"; "i")).from"#, json!([["env", 1, "from"]])),
        (r#".env[] | select(.from | has("x"))"#, json!([["env", 1]])),
        (r#".env[] | select(.absent | index("x"))"#, json!([])),
        (".. | .x? | select(. != null)", json!([["env", 1, "from", "x"]])),
        (".list | select(env != {} or $ENV != {})", json!([])),
    ] {
        let selected = scripts.jq_paths(expression, &[&document], JQ_LIMIT).await.unwrap().remove(0);
        assert_eq!(selected.map(|paths| json!(paths)), Ok(paths), "{expression}");
    }
}

#[tokio::test]
async fn a_failure_on_one_document_leaves_the_others() {
    let selected = scripts().jq_paths(".list[]", &[&json!({}), &json!({"list": []})], JQ_LIMIT).await;
    assert_eq!(selected, Ok(vec![Err(JqSkipped), Ok(vec![])]));
    let selected = scripts().jq_paths(r#"select(.name | contains("a"))"#, &[&json!({})], JQ_LIMIT).await;
    assert_eq!(selected, Ok(vec![Err(JqSkipped)]));
}

#[tokio::test]
async fn what_is_not_jq_is_invalid() {
    for (expression, cause) in [(".a[", "expected"), (".a | selct(.b)", "undefined filter selct"), ("", "expected")] {
        let error = scripts().jq_paths(expression, &[&Value::Null], JQ_LIMIT).await.unwrap_err();
        assert!(matches!(&error, ScriptError::Invalid(text) if text.contains(cause)), "{expression}: {error}");
    }
}

#[tokio::test]
async fn the_deepest_object_gets_through() {
    let deep = (0..trueup_object::json::MAX_DEPTH).fold(json!(1), |inner, _| json!({"in": inner}));
    let selected = scripts().jq_paths(".. | numbers", &[&deep], JQ_LIMIT).await.unwrap().remove(0).unwrap();
    assert_eq!(selected[0].len(), trueup_object::json::MAX_DEPTH);
}
