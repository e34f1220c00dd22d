use serde_json::json;
use trueup_script::ScriptError;

use crate::scripts;

#[tokio::test]
async fn an_object_comes_back_with_its_maps_and_whole_numbers() {
    let object = json!({"volumes": [{"emptyDir": {}}], "args": [], "labels": {"a": "b"}, "count": 4, "share": 0.5});
    let script = "table.insert(obj.volumes, 1, {name = 'new'})
        obj.labels.a = nil
        obj.count = obj.count + tonumber(actionParams.by)
        return obj";
    let volumes = json!([{"name": "new"}, {"emptyDir": {}}]);
    assert_eq!(
        scripts().lua_action(script, &object, json!({"by": "2"})).await,
        Ok(json!({"volumes": volumes, "args": [], "labels": {}, "count": 6, "share": 0.5}))
    );
}

#[tokio::test]
async fn what_json_cannot_hold_is_an_error_that_quotes_no_secret() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "data": {"pin": "aHVudGVyMg=="}});
    let scripts = scripts();
    for (script, cause) in [
        ("obj.me = obj; return obj", "holds itself"),
        ("return {1, a = 2}", "neither a map nor a list"),
        ("return {[1] = 1, [3] = 3}", "neither a map nor a list"),
        ("return {print}", "a function"),
        ("return {0 / 0}", "a number"),
        ("error(obj.data.pin)", "++++++++"),
    ] {
        let outcome = scripts.lua_action(script, &secret, json!({})).await;
        assert!(matches!(&outcome, Err(ScriptError::Failed(text)) if text.contains(cause)), "{script}: {outcome:?}");
    }
}
