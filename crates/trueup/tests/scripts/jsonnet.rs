use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use tempfile::TempDir;
use trueup_script::{JsonnetJob, JsonnetVar, ScriptError};

use crate::scripts;

/// A job for `app/main.jsonnet` in a repository beside a file `outside`.
fn repository(main: &str, files: &[(&str, &str)]) -> (TempDir, JsonnetJob) {
    let parent = TempDir::new().expect("a directory");
    let root = parent.path().join("repository");
    for (name, text) in [("app/main.jsonnet", main), ("../outside", "1")].iter().chain(files) {
        let path = root.join(name);
        fs::create_dir_all(path.parent().expect("a parent")).and_then(|()| fs::write(path, text)).expect("a file");
    }
    let job = JsonnetJob {
        root,
        file: "app/main.jsonnet".into(),
        import_paths: ["app", "vendor", "lib"].map(PathBuf::from).into(),
        tlas: Vec::new(),
        ext_vars: Vec::new(),
        time_limit: Duration::from_secs(60),
    };
    (parent, job)
}

async fn result(job: &JsonnetJob) -> Result<String, String> {
    scripts().jsonnet(job).await.expect("the worker answers").result
}

fn var(name: &str, value: &str, code: bool) -> JsonnetVar {
    JsonnetVar { name: name.into(), value: value.into(), code }
}

#[tokio::test]
async fn arguments_and_variables_are_text_or_code() {
    let (_files, mut job) = repository("function(a, b, c=3) [a, b, c, std.extVar('x'), std.extVar('y')]", &[]);
    job.tlas = vec![var("a", "1 + 1", false), var("b", "1 + 1", true)];
    job.ext_vars = vec![var("x", "first", false), var("x", "last", false), var("y", "{k: 0.5, h:: 1}", true)];
    assert_eq!(result(&job).await.as_deref(), Ok(r#"["1 + 1",2,3,"last",{"k":0.5}]"#));
}

#[tokio::test]
async fn a_big_whole_number_is_printed_exactly() {
    let (_files, job) = repository("\u{feff}[9223372036854770001]\r\n", &[]);
    assert_eq!(result(&job).await.as_deref(), Ok("[9223372036854769664]"));
}

#[tokio::test]
async fn the_standard_library_answers_as_go_jsonnets() {
    for (main, json) in [
        ("[std.base64('é'), std.base64([255]), std.base64Decode('w6k=')]", r#"["w6k=","/w==","é"]"#),
        (r"std.parseYaml('a: &a {mode: 0644}\nb: {<<: *a}')", r#"{"a":{"mode":420},"b":{"mode":420}}"#),
        (r"[std.parseYaml(''), std.parseYaml('---\nyes\n---\n')]", "[null,[true,null]]"),
        ("std.thisFile", r#""app/main.jsonnet""#),
    ] {
        let (_files, job) = repository(main, &[]);
        assert_eq!(result(&job).await.as_deref(), Ok(json));
    }
}

#[tokio::test]
async fn imports_are_found_in_order_and_every_probe_is_reported() {
    let files = [("vendor/a", "'vendor'"), ("lib/a", "importstr './sub/../b'"), ("vendor/b", "text"), ("unused", "")];
    let (_files, job) = repository("import 'a'", &files);
    let output = scripts().jsonnet(&job).await.unwrap();
    assert_eq!(output.result.as_deref(), Ok(r#""text""#));
    assert_eq!(output.touched, ["app/a", "app/main.jsonnet", "lib/a", "lib/b", "vendor/b"].map(PathBuf::from));
}

#[tokio::test]
async fn nothing_outside_the_root_is_read() {
    for import in ["import '../../outside'", "importstr 'link'", "importbin 'OUTSIDE'"] {
        let (files, job) = repository("", &[]);
        let outside = files.path().join("outside");
        std::os::unix::fs::symlink(&outside, job.root.join("app/link")).unwrap();
        fs::write(job.root.join(&job.file), import.replace("OUTSIDE", outside.to_str().unwrap())).unwrap();
        let error = result(&job).await.unwrap_err();
        assert!(error.starts_with("app/main.jsonnet:1: ") && error.ends_with("is outside the repository"), "{error}");
    }
}

#[tokio::test]
async fn errors_name_file_line_and_cause() {
    for (main, error) in [
        ("{\n  a: 1,,\n}", "app/main.jsonnet:2: syntax error: unexpected comma"),
        ("\n\nnope", r#"app/main.jsonnet:3: unknown variable "nope""#),
        ("{a: 1}.b", r#"app/main.jsonnet:1: unknown object field "b""#),
        ("{assert self.a > 1 : 'too small', a: 1}", "app/main.jsonnet:1: assert failed: too small"),
        ("\n(import 'fail')()", "lib/fail:1: no (from app/main.jsonnet:2)"),
        ("import 'none'", "app/main.jsonnet:1: cannot find none (looked for app/none, lib/none, vendor/none)"),
        ("function(name) name", r#"the argument "name" is missing"#),
        ("[function() 1]", "the result holds a function, which has no JSON form"),
    ] {
        let (_files, job) = repository(main, &[("lib/fail", "function() error 'no'")]);
        assert_eq!(result(&job).await, Err(error.to_owned()));
    }
}

#[tokio::test]
async fn an_endless_file_is_stopped() {
    let (_files, mut job) = repository("local f(n) = if n == 0 then 1 else f(n - 1) + f(n - 1); f(60)", &[]);
    job.time_limit = Duration::from_millis(300);
    assert_eq!(scripts().jsonnet(&job).await, Err(ScriptError::TimedOut(job.time_limit)));
}
