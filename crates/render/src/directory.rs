//! A plain directory of YAML, JSON and Jsonnet files.

use std::collections::HashMap;

use serde_json::Value;
use trueup_model::{Directory, Jsonnet, glob::Glob};
use trueup_object::{
    json,
    yaml::{self, Document},
};
use trueup_source::Snapshot;

use crate::{
    Output,
    error::{Failure, Result},
    input::{Input, Tree},
    job::Job,
    jsonnet,
    manifests::{Collector, Flaw, Origin},
    paths,
    pipeline::Run,
};

const SKIP_MARKER: &str = "+argocd:skip-file-rendering";

pub(crate) struct Plan {
    /// In the order of a lexical walk.
    pub(crate) files: Vec<String>,
    jsonnet: Jsonnet,
}

impl Plan {
    pub(crate) fn new(job: &Job, options: Directory) -> Result<Self> {
        let compile = |field, pattern: &str| {
            let glob = (!pattern.is_empty()).then(|| Glob::new(pattern)).transpose();
            glob.map_err(|error| Failure::from(error).within(field))
        };
        let include = compile("directory.include", &options.include)?;
        let exclude = compile("directory.exclude", &options.exclude)?;
        let is_wanted = |relative: &str| {
            let extension = relative.rsplit_once('.').map_or("", |(_, extension)| extension);
            (["yaml", "yml", "json"].contains(&extension) || (extension == "jsonnet" && job.settings().jsonnet_enabled))
                && include.as_ref().is_none_or(|glob| glob.matches(relative))
                && !exclude.as_ref().is_some_and(|glob| glob.matches(relative))
        };
        if options.recurse {
            job.content(&Tree::Own, &job.directory)?;
        } else {
            job.note(Input::Files);
        }
        let (mut files, mut pending) = (Vec::new(), job.snapshot.list(&job.directory)?);
        pending.reverse();
        while let Some((relative, entry)) = pending.pop() {
            let path = paths::child(&job.directory, &relative);
            if entry.is_dir() && options.recurse {
                let below = job.snapshot.list(&path)?.into_iter().rev();
                pending.extend(below.map(|(name, entry)| (paths::child(&relative, &name), entry)));
            } else if !entry.is_dir() && is_wanted(&relative) {
                let is_file = entry.is_file() || job.content(&Tree::Own, &path)?.is_some_and(|target| target.is_file());
                files.extend(is_file.then_some(path));
            }
        }
        Ok(Self { files, jsonnet: options.jsonnet })
    }

    pub(crate) async fn run(self, run: &Run<'_>) -> Result<Output> {
        let Self { files, jsonnet } = self;
        let programs: Vec<String> = files.iter().filter(|path| path.ends_with(".jsonnet")).cloned().collect();
        let evaluated = if programs.is_empty() {
            HashMap::new()
        } else {
            let unmarked = move |job: &Job| {
                let is_marked = |path: &String| job.snapshot.read(path).is_ok_and(|bytes| is_marked(&bytes));
                Ok(programs.into_iter().filter(|path| !is_marked(path)).collect())
            };
            jsonnet::evaluate(run, run.parse(unmarked).await?, &jsonnet).await?
        };
        run.parse(move |job| collect(job, &files, &evaluated)).await
    }
}

fn is_marked(bytes: &[u8]) -> bool {
    yaml::text(bytes).unwrap_or_else(|_| String::from_utf8_lossy(bytes)).contains(SKIP_MARKER)
}

fn collect(job: &Job, files: &[String], evaluated: &HashMap<String, String>) -> Result<Output> {
    let (mut collector, mut total) = (Collector::default(), 0_u64);
    let limit = job.settings().max_directory_bytes;
    for path in files {
        if path.ends_with(".jsonnet") {
            evaluated.get(path).map_or(Ok(()), |json| jsonnet::collect(&mut collector, path, json))?;
            continue;
        }
        let size = job.snapshot.size(path)?;
        let too_big = || {
            Failure::content(format_args!(
                "{path}: the directory's manifests exceed the size limit of {limit} bytes \
                 (reposerver.max.combined.directory.manifests.size)"
            ))
        };
        // A marked file does not count, but a huge one is not read to look for the marker.
        if size > limit.saturating_mul(10) {
            return Err(too_big());
        }
        let bytes = job.snapshot.read(path)?;
        if !is_marked(&bytes) {
            total = total.saturating_add(size);
            if total > limit {
                return Err(too_big());
            }
            add_file(&mut collector, path, &bytes)?;
        }
    }
    Ok(collector.finish())
}

/// Whether the file in that snapshot held objects and nothing doubtful. A copy that is damaged cannot tell. Blocks.
pub(crate) fn declares_objects(job: &Job, snapshot: &Snapshot, path: &str) -> Result<bool> {
    let read = |size| (size <= job.settings().max_directory_bytes).then(|| snapshot.read(path)).transpose();
    let bytes = match snapshot.size(path).and_then(read) {
        Err(error) if error.is_transient() => return Err(error.into()),
        found => found.ok().flatten(),
    };
    let mut collector = Collector::default();
    let is_read = bytes.is_some_and(|bytes| !is_marked(&bytes) && add_file(&mut collector, path, &bytes).is_ok());
    let output = collector.finish();
    Ok(is_read && !output.manifests.is_empty() && output.doubts.is_empty())
}

/// A file that does not look like a manifest is passed over, as in Argo CD, but remembered.
fn add_file(collector: &mut Collector, path: &str, bytes: &[u8]) -> Result<()> {
    let is_json = path.ends_with(".json");
    let (text, added) = match yaml::text(bytes) {
        Ok(text) => {
            let added =
                if is_json { add_json(collector, path, &text) } else { collector.add_yaml(Origin::File(path), &text) };
            (text, added)
        }
        Err(error) => {
            let problem = format!("{path}:{}: {}", error.line, error.problem);
            (
                String::from_utf8_lossy(bytes).replace('\0', "").into(),
                Err(Flaw::NotObjects { problem, first: !is_json }),
            )
        }
    };
    match added {
        Err(Flaw::NotObjects { problem, first: true })
            if is_json || !["apiVersion:", "kind:", "metadata:"].iter().all(|key| text.contains(key)) =>
        {
            collector.doubt(path, problem);
            Ok(())
        }
        other => Ok(other?),
    }
}

fn add_json(collector: &mut Collector, path: &str, text: &str) -> Result<(), Flaw> {
    let mut value: Value = json::parse(text.as_bytes()).map_err(|error| {
        Flaw::Trap(format!("{path}:{}: a JSON file must hold exactly one object: {error}", error.line().max(1)))
    })?;
    json::normalise_numbers(&mut value);
    let may_be_skipped = value.is_object() || value.is_null();
    // JSON is YAML, and only the YAML reader notices a repeated key.
    let traps = yaml::documents(text).next().and_then(Result::ok).map(|document| document.traps).unwrap_or_default();
    collector.add_document(Origin::File(path), text, &Document { value, line: 1, traps }, may_be_skipped)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_an_error_only_if_it_looks_like_a_manifest() {
        let cases: [(&str, &[u8], &str); 13] = [
            ("a.yaml", b"team: blue\n", "doubt"),
            ("a.yaml", b"- a list\n", "doubt"),
            ("a.yaml", b"{{ .Values }}: [", "doubt"),
            ("a.yaml", b"owner: Ren\xe9\n", "doubt"),
            ("a.yaml", b"apiVersion: v1\nKind: A\nmetadata: {name: a}\n", "doubt"),
            ("a.yaml", b"apiVersion: v1\nkind: A\nmetdata: {name: a}\n", "doubt"),
            ("a.yaml", b"# nothing\n", "clean"),
            ("a.yaml", b"apiVersion: v1\nkind: A\nmetadata: [\n", "error"),
            ("a.yaml", b"kind: A\n---\nteam: blue\n", "error"),
            ("a.json", b"{\"name\": \"package\"}", "doubt"),
            ("a.json", b"[1]", "error"),
            ("a.json", b"{\"kind\": \"A\"} {\"kind\": \"B\"}", "error"),
            ("a.json", b"{\"kind\": \"A\", \"kind\": \"B\"}", "error"),
        ];
        for (path, bytes, expected) in cases {
            let mut collector = Collector::default();
            let verdict = match add_file(&mut collector, path, bytes) {
                Err(failure) => {
                    assert!(failure.message.starts_with(&format!("{path}:")), "{}", failure.message);
                    "error"
                }
                Ok(()) if collector.finish().doubts.is_empty() => "clean",
                Ok(()) => "doubt",
            };
            assert_eq!(verdict, expected, "{}", String::from_utf8_lossy(bytes));
        }
    }
}
