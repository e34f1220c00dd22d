//! JSON pointers and jq expressions, which name fields by their place in a document.

use serde_json::Value;
use trueup_object::pointer;

use super::jq::SimplePath;
use super::{Mask, Path};

#[derive(Clone, Debug, Default, Hash)]
pub(crate) struct Selectors {
    pointers: Vec<Path>,
    simple: Vec<SimplePath>,
    pub(crate) for_worker: Vec<String>,
}

impl Selectors {
    pub(crate) fn add(&mut self, pointers: &[String], expressions: &[String]) {
        self.pointers
            .extend(pointers.iter().map(String::as_str).filter(|text| text.starts_with('/')).map(pointer::split));
        for expression in expressions {
            match SimplePath::parse(expression) {
                Some(path) => self.simple.push(path),
                None if self.for_worker.contains(expression) => {}
                None => self.for_worker.push(expression.clone()),
            }
        }
    }

    /// The fields of `document` that these name, with those that the worker found in it.
    pub(crate) fn mask(&self, document: &Value, from_worker: &[Path]) -> Mask {
        let mut mask = Mask::default();
        for path in self.pointers.iter().filter(|path| exists(document, path)).chain(from_worker) {
            mask.add(path);
        }
        for path in self.simple.iter().flat_map(|expression| expression.find(document)) {
            mask.add(&path);
        }
        mask
    }
}

fn exists(document: &Value, path: &[String]) -> bool {
    let found = path.iter().try_fold(document, |value, step| match value {
        Value::Array(items) => items.get(step.parse::<usize>().ok()?),
        _ => value.get(step),
    });
    found.is_some()
}
