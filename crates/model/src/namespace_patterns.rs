//! The namespaces in which Applications may live, as `application.namespaces` and `sourceNamespaces` name them.

use regex::Regex;
use trueup_object::Digest;

use crate::glob::Glob;

/// Globs, and regular expressions between slashes. One that cannot be read matches nothing.
#[derive(Clone, Debug, Default)]
pub struct NamespacePatterns {
    globs: Vec<Glob>,
    expressions: Vec<Regex>,
    errors: Vec<String>,
    written: Digest,
}

impl NamespacePatterns {
    pub fn new<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Self {
        let mut all = Self::default();
        for pattern in patterns {
            let added = match pattern.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
                Some(text) => Regex::new(text).map(|one| all.expressions.push(one)).map_err(|error| error.to_string()),
                None => Glob::new(pattern).map(|one| all.globs.push(one)).map_err(|error| error.to_string()),
            };
            all.errors.extend(added.err());
            all.written = Digest::of(&(all.written, pattern));
        }
        all
    }

    pub fn is_empty(&self) -> bool {
        self.globs.is_empty() && self.expressions.is_empty()
    }

    pub fn matches(&self, namespace: &str) -> bool {
        self.globs.iter().any(|glob| glob.matches(namespace))
            || self.expressions.iter().any(|expression| expression.is_match(namespace))
    }

    pub fn errors(&self) -> &[String] {
        &self.errors
    }
}

impl PartialEq for NamespacePatterns {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written
    }
}
