//! `fields=items.metadata.name,items.spec` cuts a reply down to those paths; with a leading `-`, it leaves them out.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use trueup_object::json;

use crate::ApiError;

const MOST_PATHS: usize = 200;
const DEEPEST: usize = 16;

#[derive(Default)]
pub(super) struct Fields {
    excludes: bool,
    /// The path ends here.
    whole: bool,
    below: BTreeMap<String, Fields>,
}

impl Fields {
    pub(super) fn parse(text: &str) -> Result<Self, ApiError> {
        let (excludes, paths) = text.strip_prefix('-').map_or((text.is_empty(), text), |paths| (true, paths));
        if paths.split(',').count() > MOST_PATHS || paths.split(',').any(|path| path.split('.').count() > DEEPEST) {
            return Err(ApiError::invalid(format!("fields: at most {MOST_PATHS} paths of {DEEPEST} steps")));
        }
        let blank = || Self { excludes, ..Self::default() };
        let mut root = blank();
        for path in paths.split(',').map(str::trim).filter(|path| !path.is_empty()) {
            path.split('.')
                .fold(&mut root, |node, step| node.below.entry(step.to_owned()).or_insert_with(blank))
                .whole = true;
        }
        Ok(root)
    }

    pub(super) fn under(mut self, step: &str) -> Self {
        self.below.remove(step).unwrap_or(Self { excludes: self.excludes, ..Self::default() })
    }

    pub(super) fn apply(&self, object: Vec<u8>) -> Vec<u8> {
        match (self.excludes, self.whole) {
            (true, true) => b"{}".into(),
            (false, true) => object,
            (true, false) if self.below.is_empty() => object,
            _ => self.project(&object),
        }
    }

    /// A list stands for each of its items.
    fn project(&self, value: &[u8]) -> Vec<u8> {
        let joined = |open: &[u8], parts: Vec<Vec<u8>>, close: &[u8]| [open, &parts.join(&b','), close].concat();
        if let Ok(items) = serde_json::from_slice::<Vec<&RawValue>>(value) {
            let item = |item: &RawValue| match item.get().as_bytes() {
                object @ [b'{', ..] => self.project(object),
                other => other.to_vec(),
            };
            return joined(b"[", items.into_iter().map(item).collect(), b"]");
        }
        let Ok(fields) = serde_json::from_slice::<BTreeMap<String, &RawValue>>(value) else { return value.to_vec() };
        let field = |(name, value): (String, &RawValue)| {
            let value = match self.below.get(&name) {
                Some(below) if !below.whole => below.project(value.get().as_bytes()),
                named if named.is_some() == self.excludes => return None,
                _ => value.get().into(),
            };
            Some([json::to_vec(&name), value].join(&b':'))
        };
        joined(b"{", fields.into_iter().filter_map(field).collect(), b"}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_kept_or_left_out_and_reach_into_lists() {
        let whole = r#"{"a":{"b":1,"c":2},"list":[{"x":1,"y":2},3]}"#;
        for (text, expected) in [
            ("", whole),
            ("items", whole),
            ("metadata.resourceVersion", "{}"),
            ("items.a.b,items.absent.z", r#"{"a":{"b":1}}"#),
            ("items.list.x", r#"{"list":[{"x":1},3]}"#),
            ("-items.a.b,items.list", r#"{"a":{"c":2}}"#),
        ] {
            let fields = Fields::parse(text).unwrap().under("items");
            assert_eq!(String::from_utf8(fields.apply(whole.into())).unwrap(), expected, "{text}");
        }
    }
}
