use std::time::Duration;

use serde_json::{Value, json};
use trueup_script::{JQ_LIMIT, ScriptError, Scripts};

use crate::{WORKER, scripts};

async fn still_answers(scripts: &Scripts) -> bool {
    scripts.jq_paths(".a", &[&Value::Null], JQ_LIMIT).await == Ok(vec![Ok(vec![])])
}

#[tokio::test]
async fn loops_that_no_hook_would_catch_are_stopped() {
    let scripts = scripts();
    for script in [
        "while true do pcall(function() while true do end end) end",
        "string.find(('a'):rep(5000), ('a*'):rep(20) .. 'b')",
    ] {
        let outcome = scripts.lua_health(script, true, &Value::Null).await;
        assert_eq!(outcome, Err(ScriptError::TimedOut(Duration::from_secs(1))));
        assert!(still_answers(&scripts).await);
    }
}

#[tokio::test]
async fn greed_for_stack_or_memory_costs_one_worker() {
    let scripts = scripts();
    for expression in ["def f: 1 + f; f", r#"[range(1e9) | "x" * 1000000] | length"#] {
        let expression = format!("select(({expression}) > 0)");
        let outcome = scripts.jq_paths(&expression, &[&Value::Null], Duration::from_secs(60)).await;
        assert!(matches!(outcome, Err(ScriptError::Crashed(_))), "{expression}: {outcome:?}");
        assert!(still_answers(&scripts).await);
    }
}

#[tokio::test]
async fn an_endless_rule_on_a_thousand_objects_is_run_a_few_times() {
    let starts = tempfile::NamedTempFile::new().unwrap();
    let log = starts.path().to_str().unwrap();
    let scripts = Scripts::new("/bin/sh", &["-c", r#"echo >> "$0"; exec "$1" script-worker"#, log, WORKER]);
    let limit = Duration::from_millis(200);
    let runs = (0..1000).map(async |n| scripts.jq_paths("select(last(range(1e12)))", &[&json!(n)], limit).await);
    let outcomes = futures::future::join_all(runs).await;
    assert!(outcomes.iter().all(|outcome| *outcome == Err(ScriptError::TimedOut(limit))));
    assert!(std::fs::read_to_string(log).unwrap().lines().count() <= 10);
    assert!(still_answers(&scripts).await);
}

#[tokio::test]
async fn a_worker_that_does_not_start_is_not_the_scripts_fault() {
    for scripts in [Scripts::new("/no/such/program", &[]), Scripts::new("/bin/sh", &["-c", "exit 3"])] {
        let outcome = scripts.lua_health("", false, &Value::Null).await;
        assert!(matches!(outcome, Err(ScriptError::Unavailable(_))), "{outcome:?}");
    }
}
