//! The paths that a jq expression selects.
//!
//! jaq's own `del` differs from jq's, but its `path` does not. So only paths are taken, and the caller deletes.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::ops::Range;

use jaq_core::data::JustLut;
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Ctx, Vars};
use jaq_json::Val;
use jaq_std::ValT;
use lru::LruCache;
use serde::Deserialize;
use serde_json::Value;

use super::shorten;
use crate::{JqPath, JqSkipped, JqStep, ScriptError};

type Filter = jaq_core::Filter<JustLut<Val>>;

const KEPT_FILTERS: NonZeroUsize = NonZeroUsize::new(128).expect("not zero");

/// What Argo CD's jq has and jaq lacks, or defines otherwise. The environment is empty there too.
const PRELUDE: &str = "
    def env: {};
    def IN(candidates): . as $wanted | any(candidates; . == $wanted);
    def IN(source; candidates): any(source | IN(candidates); .);
    def INDEX(rows; key): reduce rows as $row ({}; .[$row | key | tostring] = $row);
    def INDEX(key): INDEX(.[]; key);
    def leaf_paths: paths(scalars);
    def jaq_has($key): has($key);
    def has($key): . != null and jaq_has($key);
    def jaq_index($part): index($part);
    def index($part): if . != null then jaq_index($part) end;
    def jaq_contains($part): contains($part);
    def contains($part): if type == ($part | type) then jaq_contains($part) else error end;
    {} as $ENV |";

/// Compiled expressions, by their text.
pub(super) struct Filters(LruCache<String, Filter>);

impl Filters {
    pub(super) fn new() -> Self {
        Self(LruCache::new(KEPT_FILTERS))
    }

    pub(super) fn paths(
        &mut self,
        expression: &str,
        document: &Value,
    ) -> Result<Result<Vec<JqPath>, JqSkipped>, ScriptError> {
        let filter = self.0.try_get_or_insert_ref(expression, || compile(expression))?;
        Ok(select(filter, document))
    }
}

fn compile(expression: &str) -> Result<Filter, ScriptError> {
    // The line break ends a comment that the expression may close with.
    let code = format!("{PRELUDE} path({expression}\n)");
    let arena = Arena::default();
    let invalid = |cause: Option<String>| ScriptError::Invalid(shorten(cause.unwrap_or_else(|| "it is not jq".into())));
    let modules = Loader::new(jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs()))
        .load(&arena, File { code: code.as_str(), path: () })
        .map_err(|errors| invalid(errors.first().and_then(|(_, error)| describe(error))))?;
    let functions = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs());
    Compiler::default().with_funs(functions.filter(|(name, ..)| *name != "env")).compile(modules).map_err(|errors| {
        let first = errors.iter().flat_map(|(_, undefined)| undefined).next();
        invalid(first.map(|(name, kind)| format!("undefined {} {name}", kind.as_str())))
    })
}

fn describe(error: &load::Error<&str>) -> Option<String> {
    let (expected, found) = match error {
        load::Error::Io(errors) => return errors.first().map(|(module, cause)| format!("{module}: {cause}")),
        load::Error::Lex(errors) => errors.first().map(|(expected, found)| (expected.as_str(), *found))?,
        load::Error::Parse(errors) => errors.first().map(|(expected, found)| (expected.as_str(), *found))?,
    };
    Some(match found.trim_end_matches(')').trim() {
        "" => format!("expected {expected} before its end"),
        found => format!("expected {expected} at {found:?}"),
    })
}

fn select(filter: &Filter, document: &Value) -> Result<Vec<JqPath>, JqSkipped> {
    let input = Val::deserialize(document).map_err(|_| JqSkipped)?;
    let mut paths = BTreeSet::new();
    for output in filter.id.run((Ctx::<JustLut<Val>>::new(&filter.lut, Vars::new([])), input)) {
        let Ok(Val::Arr(steps)) = output else { return Err(JqSkipped) };
        paths.extend(resolve(document, &steps).unwrap_or_default());
    }
    Ok(paths.into_iter().collect())
}

/// Turns jq's path into plain ones. `None` if it leads nowhere; several if it ends in a slice.
fn resolve(document: &Value, steps: &[Val]) -> Option<Vec<JqPath>> {
    let (mut value, mut path) = (document, JqPath::new());
    // The part of the list `value` that the slices so far have left.
    let mut window: Option<Range<usize>> = None;
    for step in steps {
        match (value, step) {
            (Value::Object(fields), _) => {
                let key = std::str::from_utf8(step.as_utf8_bytes()?).ok()?;
                value = fields.get(key)?;
                path.push(JqStep::Key(key.to_owned()));
            }
            (Value::Array(items), Val::Obj(bounds)) => {
                let outer = window.unwrap_or(0..items.len());
                let bound = |name: &'static str| {
                    let index = bounds.get(&Val::utf8_str(name))?.as_f64()?;
                    Some(position(&outer, index).clamp(outer.start as f64, outer.end as f64) as usize)
                };
                window = Some(bound("start").unwrap_or(outer.start)..bound("end").unwrap_or(outer.end));
            }
            (Value::Array(items), _) => {
                let within = window.take().unwrap_or(0..items.len());
                let position = position(&within, step.as_f64()?);
                let index = (position >= 0.0).then_some(position as usize).filter(|index| within.contains(index))?;
                value = items.get(index)?;
                path.push(JqStep::Index(index));
            }
            _ => return None,
        }
    }
    Some(match window {
        Some(window) => window.map(|index| [path.as_slice(), &[JqStep::Index(index)]].concat()).collect(),
        None => vec![path],
    })
}

/// A negative index counts from the end.
fn position(window: &Range<usize>, index: f64) -> f64 {
    index + if index < 0.0 { window.end } else { window.start } as f64
}
