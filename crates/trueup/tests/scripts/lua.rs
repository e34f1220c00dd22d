use serde_json::{Value, json};
use trueup_model::settings::SettingObjects;
use trueup_model::{Health, HealthStatus, Settings};
use trueup_script::{ScriptError, Scripts};

use crate::scripts;

fn database() -> Value {
    json!({"apiVersion": "db.invalid/v1", "kind": "Table", "spec": {"size": 3, "none": null, "zones": ["a", null, "b"]}})
}

async fn evaluate(scripts: &Scripts, expression: &str, open_libs: bool) -> Result<String, ScriptError> {
    let script = format!("return {{status = 'Healthy', message = tostring({expression})}}");
    Ok(scripts.lua_health(&script, open_libs, &database()).await?.unwrap_or_default().message)
}

#[tokio::test]
async fn a_script_sees_the_object_as_in_argo_cd() {
    let scripts = scripts();
    for (expression, value) in [
        ("obj.spec.size .. ' nodes'", "3 nodes"),
        ("obj.spec.none == nil", "true"),
        ("table.concat(obj.spec.zones)", "ab"),
        ("require('os').date('!%Y', 0)", "1970"),
        ("string.format('%s %s %d', nil, true, 2)", "nil true 2"),
        ("('a-b'):match('%-(.)') .. math.max(1, 2)", "b2"),
        ("print('not a reply') or 'quiet'", "quiet"),
    ] {
        assert_eq!(evaluate(&scripts, expression, true).await.as_deref(), Ok(value), "{expression}");
    }
}

#[tokio::test]
async fn nothing_reaches_outside_even_with_open_libs() {
    let scripts = scripts();
    let outside = "io or debug or dofile or loadfile or load or loadstring or package.loadlib or os.execute \
                   or os.getenv or os.remove or os.exit or require('os').execute or string.dump";
    assert_eq!(evaluate(&scripts, outside, true).await.as_deref(), Ok("nil"));
    assert!(matches!(evaluate(&scripts, "require('io')", true).await, Err(ScriptError::Failed(_))));
    assert_eq!(evaluate(&scripts, "string or math or coroutine", false).await.as_deref(), Ok("nil"));
    assert!(evaluate(&scripts, "string.len('')", false).await.unwrap_err().to_string().contains("useOpenLibs"));
}

#[tokio::test]
async fn a_script_leaves_nothing_for_the_next() {
    let scripts = scripts();
    scripts.lua_health("left = 1; table.concat = nil", false, &database()).await.unwrap();
    assert_eq!(evaluate(&scripts, "left or table.concat({'clean'})", false).await.as_deref(), Ok("clean"));
}

#[tokio::test]
async fn each_kind_of_result_has_its_meaning() {
    let invalid = Health::new(HealthStatus::Unknown, "Lua returned an invalid health status: 'Splendid'");
    for (script, outcome) in [
        ("", Ok(None)),
        ("return {}", Ok(None)),
        ("return {Status = 'Missing', message = 7}", Ok(Some(Health::new(HealthStatus::Missing, "7")))),
        ("return {status = 'Splendid'}", Ok(Some(invalid))),
        ("return 'Healthy'", Err(ScriptError::Failed("it returned a value of type string, not a table".into()))),
        ("\nerror('no')", Err(ScriptError::Failed("script:2: no".into()))),
        ("return {status = ", Err(ScriptError::Invalid("script:1: unexpected symbol near '<eof>'".into()))),
    ] {
        assert_eq!(scripts().lua_health(script, false, &database()).await, outcome, "{script}");
    }
}

#[tokio::test]
async fn a_secrets_value_is_in_no_message() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "data": {"key": "aHVudGVyMg=="}});
    for script in
        ["error(obj.data.key)", "return {status = obj.data.key}", "return {status='Healthy', message=obj.data.key}"]
    {
        let outcome = format!("{:?}", scripts().lua_health(script, false, &secret).await);
        assert!(outcome.contains("++++") && !outcome.contains("aHVudGVy"), "{outcome}");
    }
}

#[tokio::test]
async fn deletion_comes_before_the_users_script_and_that_before_our_check() {
    let cm = [("resource.customizations.health.Service".to_owned(), "return {status = 'Suspended'}".to_owned())];
    let scripted = Settings::read(&SettingObjects { cm: cm.into(), ..SettingObjects::default() });
    let service = json!({"apiVersion": "v1", "kind": "Service"});
    let going =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}});
    for (object, settings, status) in [
        (&going, &scripted, Some(HealthStatus::Progressing)),
        (&service, &scripted, Some(HealthStatus::Suspended)),
        (&service, &Settings::default(), Some(HealthStatus::Healthy)),
        (&database(), &scripted, None),
    ] {
        assert_eq!(scripts().health(object, settings).await.unwrap().map(|health| health.status), status);
    }
}
