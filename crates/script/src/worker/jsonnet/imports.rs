//! Finds and reads the files of one evaluation, and no file outside its root.

use std::collections::{BTreeSet, HashMap};
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use rsjsonnet_lang::interner::InternedStr;
use rsjsonnet_lang::program::{
    Callbacks, EvalError, EvalStackTraceItem, ImportError, NativeError, Program, Thunk, Value,
};
use rsjsonnet_lang::span::{SpanContextId, SpanId};

use super::{explain, go_std};
use crate::JsonnetJob;

const SHOWN_CALLERS: usize = 4;

struct Source {
    /// A path relative to the root, or a name in angle brackets.
    name: PathBuf,
    text: Vec<u8>,
}

pub(super) struct Imports<'j, 'p> {
    job: &'j JsonnetJob,
    sources: HashMap<SpanContextId, Source>,
    loaded: HashMap<PathBuf, Thunk<'p>>,
    touched: BTreeSet<PathBuf>,
    /// Why an import or a native call failed: the library's error has no room for a cause.
    failure: Option<String>,
}

impl<'j, 'p> Imports<'j, 'p> {
    pub(super) fn new(job: &'j JsonnetJob) -> Self {
        Self { job, sources: HashMap::new(), loaded: HashMap::new(), touched: BTreeSet::new(), failure: None }
    }

    pub(super) fn into_touched(self) -> Vec<PathBuf> {
        self.touched.into_iter().collect()
    }

    pub(super) fn load_main(&mut self, program: &mut Program<'p>) -> Result<Thunk<'p>, String> {
        let job = self.job;
        let (path, real) = self.find(&job.file, [Path::new("")])?;
        self.load_file(program, path, &real)
    }

    pub(super) fn load_snippet(
        &mut self,
        program: &mut Program<'p>,
        name: String,
        code: &str,
    ) -> Result<Thunk<'p>, String> {
        self.load(program, name.into(), code.as_bytes())
    }

    /// The cause, where it arose, and the nearest callers.
    pub(super) fn explain(&mut self, program: &Program<'p>, error: &EvalError) -> String {
        let (span, cause) = explain::evaluation(&error.kind);
        let cause = self.failure.take().unwrap_or(cause);
        let callers = error.stack_trace.iter().rev().filter_map(explain::span_of_frame);
        let mut places: Vec<String> = Vec::new();
        for place in span.into_iter().chain(callers).filter_map(|span| self.place(program, span)) {
            if !places.contains(&place) && places.len() <= SHOWN_CALLERS {
                places.push(place);
            }
        }
        match places.as_slice() {
            [] => cause,
            [place] => format!("{place}: {cause}"),
            [place, callers @ ..] => format!("{place}: {cause} (from {})", callers.join(", ")),
        }
    }

    /// `None` within the standard library.
    fn place(&self, program: &Program<'p>, span: SpanId) -> Option<String> {
        let (context, start, _) = program.span_manager().get_span(span);
        let source = self.sources.get(&context)?;
        let line = 1 + source.text.iter().take(start).filter(|byte| **byte == b'\n').count();
        Some(format!("{}:{line}", source.name.display()))
    }

    fn load_file(&mut self, program: &mut Program<'p>, path: PathBuf, real: &Path) -> Result<Thunk<'p>, String> {
        if let Some(thunk) = self.loaded.get(&path) {
            return Ok(thunk.clone());
        }
        let text = read(&path, real)?;
        let thunk = self.load(program, path.clone(), text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text))?;
        self.loaded.insert(path, thunk.clone());
        Ok(thunk)
    }

    fn load(&mut self, program: &mut Program<'p>, name: PathBuf, code: &[u8]) -> Result<Thunk<'p>, String> {
        let source = Source { name, text: [go_std::PRELUDE.as_bytes(), code].concat() };
        let (context, _) = program.span_manager_mut().insert_source_context(source.text.len());
        let loaded = program.load_source(context, &source.text, true, &source.name.to_string_lossy());
        self.sources.insert(context, source);
        loaded.map_err(|error| {
            let (span, cause) = explain::loading(&error);
            format!("{}: {cause}", self.place(program, span).unwrap_or_default())
        })
    }

    /// Looks where go-jsonnet looks: beside the importing file, then in the import paths from last to first.
    fn find_import(&mut self, program: &Program<'p>, from: SpanId, wanted: &str) -> Result<(PathBuf, PathBuf), String> {
        let (context, ..) = program.span_manager().get_span(from);
        let beside = self.sources.get(&context).and_then(|source| source.name.parent()).map(Path::to_owned);
        let job = self.job;
        self.find(Path::new(wanted), beside.iter().chain(job.import_paths.iter().rev()).map(PathBuf::as_path))
    }

    /// Gives the path relative to the root, and the real one.
    fn find<'d>(
        &mut self,
        wanted: &Path,
        directories: impl IntoIterator<Item = &'d Path>,
    ) -> Result<(PathBuf, PathBuf), String> {
        let unreadable = |error: std::io::Error| format!("cannot read {}: {error}", wanted.display());
        let outside = || format!("{} is outside the repository", wanted.display());
        let root = self.job.root.canonicalize().map_err(unreadable)?;
        let candidates: Vec<_> = directories.into_iter().filter_map(|dir| confine(&dir.join(wanted))).collect();
        if candidates.is_empty() {
            return Err(outside());
        }
        for path in &candidates {
            self.touched.insert(path.clone());
            match root.join(path).canonicalize() {
                Ok(real) => {
                    self.touched.insert(real.strip_prefix(&root).map_err(|_| outside())?.to_owned());
                    return Ok((path.clone(), real));
                }
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
                Err(error) => return Err(unreadable(error)),
            }
        }
        let tried: BTreeSet<_> = candidates.iter().map(|path| path.to_string_lossy()).collect();
        Err(format!("cannot find {} (looked for {})", wanted.display(), Vec::from_iter(tried).join(", ")))
    }

    fn remember<T>(&mut self, outcome: Result<T, String>) -> Result<T, ImportError> {
        outcome.map_err(|cause| {
            self.failure = Some(cause);
            ImportError
        })
    }
}

/// Removes `.` and `..`. `None` if the path is absolute or climbs above where it starts.
fn confine(path: &Path) -> Option<PathBuf> {
    let mut clean = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => clean.push(name),
            Component::CurDir => {}
            Component::ParentDir if clean.pop() => {}
            _ => return None,
        }
    }
    Some(clean)
}

fn read(path: &Path, real: &Path) -> Result<Vec<u8>, String> {
    std::fs::read(real).map_err(|error| format!("cannot read {}: {error}", path.display()))
}

impl<'p> Callbacks<'p> for Imports<'_, 'p> {
    fn import(&mut self, program: &mut Program<'p>, from: SpanId, path: &str) -> Result<Thunk<'p>, ImportError> {
        let thunk = self.find_import(program, from, path).and_then(|(path, real)| self.load_file(program, path, &real));
        self.remember(thunk)
    }

    fn import_str(&mut self, program: &mut Program<'p>, from: SpanId, path: &str) -> Result<String, ImportError> {
        self.import_bin(program, from, path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    fn import_bin(&mut self, program: &mut Program<'p>, from: SpanId, path: &str) -> Result<Vec<u8>, ImportError> {
        let bytes = self.find_import(program, from, path).and_then(|(path, real)| read(&path, &real));
        self.remember(bytes)
    }

    fn trace(&mut self, _: &mut Program<'p>, _: &str, _: &[EvalStackTraceItem]) {}

    /// Only one native function is registered.
    fn native_call(
        &mut self,
        _: &mut Program<'p>,
        _: InternedStr<'p>,
        arguments: &[Value<'p>],
    ) -> Result<Value<'p>, NativeError> {
        let text =
            arguments.first().and_then(Value::to_string).ok_or_else(|| "std.parseYaml takes a string".to_owned());
        let json = text.and_then(|text| go_std::yaml_to_json(&text));
        self.remember(json).map(|json| Value::string(&json)).map_err(|_| NativeError)
    }
}
