//! The Jsonnet files of a directory, evaluated by the script worker.

use std::{collections::HashMap, path::PathBuf, sync::Arc, time::Instant};

use serde_json::Value;
use trueup_model::{Jsonnet, JsonnetVariable};
use trueup_object::{json, yaml::Document};
use trueup_script::{JsonnetJob, JsonnetVar, ScriptError};

use crate::{
    error::{Failure, Result},
    input::Tree,
    job::Job,
    lanes::{Lane, blocking},
    manifests::{Collector, Origin},
    paths,
    pipeline::Run,
    scratch::Scratch,
};

/// After this many runs that each missed a file, the whole repository is copied.
const CAREFUL_RUNS: usize = 4;
/// For all of a directory's files together, as for any tool.
const MAX_OUTPUT: usize = 256 << 20;
/// Together, a directory's files get this many times the timeout of one.
const TIMEOUTS_FOR_ALL: u32 = 10;

/// The JSON that each file yields, by its path.
pub(crate) async fn evaluate(run: &Run<'_>, files: Vec<String>, options: &Jsonnet) -> Result<HashMap<String, String>> {
    let job = &run.job;
    let libraries = options.libs.iter().map(|library| paths::join("", library));
    let libraries = libraries.collect::<Result<Vec<_>>>().map_err(|it| it.within("directory.jsonnet.libs"))?;
    let places: Vec<String> = [job.directory.clone()].into_iter().chain(libraries).collect();
    let import_paths: Vec<PathBuf> = places.iter().map(PathBuf::from).collect();
    let variables = |all: &[JsonnetVariable]| -> Vec<JsonnetVar> {
        all.iter().map(|it| JsonnetVar { name: it.name.clone(), value: job.expand(&it.value), code: it.code }).collect()
    };
    let _slot = run.lanes.enter(Lane::Local).await?;
    let scratch = run.lay_out(move |job, scratch| Ok(job.snapshot.copy_to(&places, &scratch.repository())?)).await?;
    let (mut evaluated, mut bytes) = (HashMap::new(), 0);
    let (began, patience) = (Instant::now(), job.timeout().saturating_mul(TIMEOUTS_FOR_ALL));
    for file in files {
        if began.elapsed() > patience {
            return Err(Failure::content(format_args!("the Jsonnet files together timed out after {patience:?}")));
        }
        let task = JsonnetJob {
            root: scratch.repository(),
            file: file.clone().into(),
            import_paths: import_paths.clone(),
            tlas: variables(&options.tlas),
            ext_vars: variables(&options.ext_vars),
            time_limit: job.timeout(),
        };
        let json = evaluate_file(run, &scratch, &task).await.map_err(|failure| failure.within(&file))?;
        bytes += json.len();
        if bytes > MAX_OUTPUT {
            return Err(Failure::content(format_args!(
                "Jsonnet's output exceeds the size limit of {MAX_OUTPUT} bytes"
            )));
        }
        evaluated.insert(file, json);
    }
    Ok(evaluated)
}

/// Imports may come from anywhere in the repository, so those that were not there are copied and it runs again.
async fn evaluate_file(run: &Run<'_>, scratch: &Arc<Scratch>, task: &JsonnetJob) -> Result<String> {
    let mut runs = 0;
    loop {
        let output = run.shared.scripts.jsonnet(task).await.map_err(|error| {
            // It did not say what it read, so any change may be the cure.
            let _ = run.job.content(&Tree::Own, "");
            // One that was starved fails as a tool that times out does. Tried again at once, it would starve the rest.
            if matches!(error, ScriptError::Unavailable(_)) {
                Failure::unreachable(error)
            } else {
                Failure::content(error)
            }
        })?;
        runs += 1;
        let (job, copy) = (run.job.clone(), scratch.clone());
        if blocking(move || complete(&job, &copy, &output.touched, runs)).await? {
            return output.result.map_err(|message| Failure::content(scratch.tidy(&message)));
        }
    }
}

/// Notes what a run looked for, and says whether it had all of it.
fn complete(job: &Job, scratch: &Scratch, touched: &[PathBuf], runs: usize) -> Result<bool> {
    let root = scratch.repository();
    let is_missing = |path: &&str| matches!(job.content(&Tree::Own, path), Ok(Some(_))) && !root.join(path).exists();
    let missing: Vec<&str> = touched.iter().filter_map(|path| path.to_str()).filter(is_missing).collect();
    if missing.is_empty() || runs > CAREFUL_RUNS {
        return Ok(true);
    }
    let places = if runs < CAREFUL_RUNS { missing.into_iter().map(paths::parent).collect() } else { vec![""] };
    job.snapshot.copy_to(&places, &root)?;
    Ok(false)
}

/// Takes what a file yielded: an object or a list of them.
pub(crate) fn collect(collector: &mut Collector, path: &str, json: &str) -> Result<()> {
    let name = format!("the output of {path}");
    let mut value: Value = json::parse(json.as_bytes()).map_err(|error| Failure::content(error).within(&name))?;
    json::normalise_numbers(&mut value);
    let objects = if let Value::Array(items) = value { items } else { vec![value] };
    for value in objects.into_iter().filter(|value| !value.is_null()) {
        collector.add_document(Origin::Whole(&name), "", &Document { value, line: 1, traps: Vec::new() }, false)?;
    }
    Ok(())
}
