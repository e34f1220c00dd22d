//! Go templates with Sprig's functions, as ApplicationSets and notifications use them.
//!
//! `gotmpl` parses. The tree is run here, because Sprig needs maps that can change, times with methods and Go's way
//! with floats, and users need to know where a template failed.
//!
//! Invariants:
//! - A template sees its data and the given time, and nothing else: no environment, file or network.
//! - Every render ends, within bounded memory and stack (`budget.rs`).
//! - A template that calls an unknown function is refused when it is parsed, whichever branch would run.

mod budget;
mod error;
mod functions;
mod methods;
mod names;
mod parse;
mod print;
mod printf;
mod run;
#[cfg(test)]
mod tests;
mod time;
mod value;
mod yaml;

use std::sync::Arc;

use jiff::Timestamp;

pub use budget::{Budget, STEP};
pub use error::{Error, Position};
pub use functions::call;
pub use names::{normalize, slug};
pub use time::{LAYOUTS, parse_duration};
pub use value::{Function, Map, Value};

/// What a key that a map lacks evaluates to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MissingKey {
    /// Nothing, which prints as `<no value>`.
    Default,
    Zero,
    Error,
}

/// How the numbers of JSON data reach a template.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbers {
    /// All as floats, as Go decodes JSON.
    Float,
    /// Whole numbers as integers, as Kubernetes decodes objects.
    Exact,
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub now: Timestamp,
    pub missing_key: MissingKey,
    pub numbers: Numbers,
    /// Dotted paths of the data's maps that hold only strings in Go, where `index` finds `""` for a missing key.
    pub text_maps: &'static [&'static str],
}

impl Options {
    pub fn new(now: Timestamp) -> Self {
        Self { now, missing_key: MissingKey::Default, numbers: Numbers::Float, text_maps: &[] }
    }

    /// Applies options as `goTemplateOptions` spells them.
    pub fn with(mut self, options: &[impl AsRef<str>]) -> Result<Self, Error> {
        for option in options {
            self.missing_key = match option.as_ref() {
                "missingkey=default" | "missingkey=invalid" => MissingKey::Default,
                "missingkey=zero" => MissingKey::Zero,
                "missingkey=error" => MissingKey::Error,
                other => return Err(Error::new(format!("{other:?} is not an option such as missingkey=error"))),
            };
        }
        Ok(self)
    }
}

/// Given the output so far and what an action is about to print, says what to print instead.
pub type Escape = dyn FnMut(&str, &str) -> String;

#[derive(Clone, Debug)]
pub struct Template(Form);

#[derive(Clone, Debug)]
enum Form {
    Literal(Arc<str>),
    Parsed(Arc<parse::Parsed>),
}

impl Template {
    pub fn parse(text: &str) -> Result<Self, Error> {
        Ok(Self(if text.contains("{{") {
            Form::Parsed(parse::parse(text)?.into())
        } else {
            Form::Literal(text.into())
        }))
    }

    pub fn render(&self, data: &serde_json::Value, options: &Options) -> Result<String, Error> {
        self.render_with(|| Value::from_json(data, options.numbers), options, None)
    }

    pub fn render_map(
        &self,
        data: &serde_json::Map<String, serde_json::Value>,
        options: &Options,
    ) -> Result<String, Error> {
        self.render_with(|| Value::from_json_map(data, options.numbers), options, None)
    }

    /// For data that holds times or functions. It is made anew for each render, because templates may change it.
    pub fn render_with(
        &self,
        data: impl FnOnce() -> Value,
        options: &Options,
        escape: Option<&mut Escape>,
    ) -> Result<String, Error> {
        match &self.0 {
            Form::Literal(text) => Ok(text.to_string()),
            Form::Parsed(parsed) => run::render(parsed, data(), options, escape),
        }
    }
}

/// Go's `%v` of decoded JSON.
pub fn go_text(value: &serde_json::Value) -> String {
    Value::from_json(value, Numbers::Float).to_string()
}
