//! The regular expressions in filters of pull requests and of repositories.

use regex::Regex;

use crate::error::{ForgeError, Result};

/// One that is absent matches everything.
pub(crate) struct Pattern(Option<Regex>);

impl Pattern {
    pub(crate) fn new(filter: usize, field: &str, text: Option<&str>) -> Result<Self> {
        let invalid = |error| ForgeError::Invalid(format!("filters[{filter}].{field}: {error}"));
        text.map(Regex::new).transpose().map(Self).map_err(invalid)
    }

    pub(crate) fn allows(&self, text: &str) -> bool {
        self.0.as_ref().is_none_or(|pattern| pattern.is_match(text))
    }

    pub(crate) fn allows_one_of(&self, texts: &[String]) -> bool {
        self.0.is_none() || texts.iter().any(|text| self.allows(text))
    }
}
