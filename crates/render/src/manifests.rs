//! From text to objects, with Argo CD's rules for lists and for documents that are not objects.

use serde_json::Value;
use trueup_object::{
    Digest, ObjectExt,
    yaml::{self, Document, YamlError},
};
use trueup_plan::{Role, Traits};

use crate::{
    error::{Failure, Result},
    output::{Doubt, Manifest, Output},
    traps,
};

const MAX_WARNINGS: usize = 20;
/// An Application's status could not even list them.
const MAX_OBJECTS: usize = 50_000;

/// Where a text came from, for messages.
#[derive(Clone, Copy)]
pub(crate) enum Origin<'a> {
    /// A path in the repository.
    File(&'a str),
    /// A description of text that the user has in no file.
    Generated(&'a str),
    /// The same, where a line would mean nothing.
    Whole(&'a str),
    /// Helm's output, in which a comment names the template of each document.
    Helm,
}

impl Origin<'_> {
    fn place(self, text: &str, line: usize) -> String {
        match self {
            Self::File(path) => format!("{path}:{line}"),
            Self::Generated(name) => format!("{name}, line {line}"),
            Self::Whole(name) => name.to_owned(),
            Self::Helm => {
                let lines = text.lines().take(line).enumerate();
                match lines.filter_map(|(at, text)| Some((at + 1, text.strip_prefix("# Source: ")?))).last() {
                    Some((start, template)) => format!("{template}, line {} of the rendered document", line - start),
                    None => format!("the output of helm, line {line}"),
                }
            }
        }
    }
}

/// Why a text was not taken.
pub(crate) enum Flaw {
    /// It is not YAML, or a document is not an object. `first` says that no document came before it.
    NotObjects { problem: String, first: bool },
    /// It holds an object that is not what its author meant.
    Trap(String),
}

impl From<Flaw> for Failure {
    fn from(flaw: Flaw) -> Self {
        let (Flaw::NotObjects { problem, .. } | Flaw::Trap(problem)) = flaw;
        Self::content(problem)
    }
}

#[derive(Default)]
pub(crate) struct Collector {
    output: Output,
}

impl Collector {
    /// Takes what a tool printed, all of which must be objects.
    pub(crate) fn add_output(&mut self, origin: Origin<'_>, bytes: &[u8]) -> Result<()> {
        let unreadable = |error: YamlError| {
            let place = origin.place(&String::from_utf8_lossy(bytes), error.line);
            Failure::content(error.problem).within(place)
        };
        Ok(self.add_yaml(origin, &yaml::text(bytes).map_err(unreadable)?)?)
    }

    pub(crate) fn add_yaml(&mut self, origin: Origin<'_>, text: &str) -> Result<(), Flaw> {
        // One document at a time, as values take ten times the memory of their text.
        for (index, document) in yaml::documents(text).enumerate() {
            match document {
                Ok(document) => self.add_document(origin, text, &document, index == 0)?,
                Err(error) => {
                    let problem = format!("{}: {}", origin.place(text, error.line), error.problem);
                    let as_json = text.trim_start().starts_with('{').then(|| yaml::read(text.as_bytes()).ok());
                    let stream = as_json.flatten().ok_or(Flaw::NotObjects { problem, first: index == 0 })?;
                    let mut rest = stream.iter().enumerate().skip(index);
                    return rest
                        .try_for_each(|(index, document)| self.add_document(origin, text, document, index == 0));
                }
            }
        }
        Ok(())
    }

    pub(crate) fn add_document(
        &mut self,
        origin: Origin<'_>,
        text: &str,
        document: &Document,
        first: bool,
    ) -> Result<(), Flaw> {
        let Document { value, line, traps } = document;
        let at = |line: usize, problem: &str| format!("{}: {problem}", origin.place(text, line));
        if value.kind().is_empty() {
            let problem = if value.is_object() { "the document has no kind" } else { "the document is not a map" };
            let problem = match traps::no_break_space(text, *line) {
                Some((line, hint)) => at(line, &format!("{problem}; {hint}")),
                None => at(*line, problem),
            };
            return Err(Flaw::NotObjects { problem, first });
        }
        if let Some((line, problem)) = traps.iter().find_map(traps::lost_separator) {
            return Err(Flaw::Trap(at(line, &problem)));
        }
        for (line, warning) in traps.iter().filter_map(traps::boolean_key) {
            self.warn(value, || at(line, &warning));
        }
        for object in flatten(value) {
            if object.kind().is_empty() {
                return Err(Flaw::Trap(at(*line, "an item of the list has no kind")));
            }
            if self.output.manifests.len() == MAX_OBJECTS {
                return Err(Flaw::Trap(at(*line, &format!("the source exceeds the limit of {MAX_OBJECTS} objects"))));
            }
            let about = |problem: &str| at(*line, &format!("{} {}: {problem}", object.kind(), object.name()));
            if let Some(problem) = traps::metadata_that_is_not_text(object) {
                return Err(Flaw::Trap(about(&problem)));
            }
            for warning in traps::in_pod_templates(object) {
                self.warn(object, || about(&warning));
            }
            if let (Origin::File(path), Some(field)) = (origin, missing_identity(object)) {
                self.doubt(path, at(*line, &format!("the {} has no {field}", object.kind())));
            }
            self.output.manifests.push(Manifest::new(object));
        }
        Ok(())
    }

    pub(crate) fn doubt(&mut self, path: &str, problem: String) {
        if self.output.doubts.last().is_none_or(|last| last.path != path) {
            self.output.doubts.push(Doubt { path: path.to_owned(), problem });
        }
    }

    /// An object that is never applied, such as a chart's test, can do no harm.
    fn warn(&mut self, about: &Value, warning: impl FnOnce() -> String) {
        if Traits::of(about).role() != Role::Skipped {
            add_warning(&mut self.output.warnings, warning);
        }
    }

    pub(crate) fn finish(mut self) -> Output {
        let digests: Vec<Digest> = self.output.manifests.iter().map(|manifest| manifest.digest).collect();
        self.output.manifests.shrink_to_fit();
        Output { digest: Digest::of(&digests), ..self.output }
    }
}

pub(crate) fn add_warning(warnings: &mut Vec<String>, warning: impl FnOnce() -> String) {
    match warnings.len() {
        ..MAX_WARNINGS => warnings.push(warning()),
        MAX_WARNINGS => warnings.push("further warnings are left out".to_owned()),
        _ => {}
    }
}

/// Anything with `items` is a list, whatever its kind; lists within it are not opened.
fn flatten(document: &Value) -> &[Value] {
    match document.get("items") {
        Some(Value::Array(items)) => items,
        Some(Value::Null) if document.get("spec").or(document.get("status")).is_none() => &[],
        _ => std::slice::from_ref(document),
    }
}

fn missing_identity(object: &Value) -> Option<&'static str> {
    if object.api_version().is_empty() {
        return Some("apiVersion");
    }
    (object.name().is_empty() && object.text_at(&["metadata", "generateName"]).is_empty()).then_some("metadata.name")
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";

    fn read(origin: Origin<'_>, text: &str) -> Result<Output, String> {
        let mut collector = Collector::default();
        collector.add_output(origin, text.as_bytes()).map_err(|failure| failure.message)?;
        Ok(collector.finish())
    }

    #[test]
    fn lists_are_opened_once() {
        let cases: [(&str, &[&str]); 5] = [
            ("kind: List\nitems: [{kind: A}, {kind: List, items: [{kind: B}]}]", &["A", "List"]),
            ("kind: PodList\nitems:\n", &[]),
            ("kind: Shelf\nitems:\nspec: {}", &["Shelf"]),
            ("---\n# nothing\n---\nkind: A\n---\n", &["A"]),
            ("{\"kind\": \"A\"}\n{\"kind\": \"B\"}", &["A", "B"]),
        ];
        for (text, expected) in cases {
            let output = read(Origin::File("a.yaml"), text).unwrap();
            assert_eq!(output.manifests.iter().map(|it| it.kind.as_str()).collect::<Vec<_>>(), expected, "{text}");
        }
    }

    #[test]
    fn errors_name_the_place_and_never_a_value() {
        let cases = [
            (format!("{MAP}{MAP}"), "a.yaml:4: apiVersion appears twice in one document; is a `---` missing?"),
            (format!("{MAP}---\nKind: Secret\n"), "a.yaml:5: the document has no kind"),
            (
                format!("{MAP}---\napiVersion: v1\nkind:\u{a0}A: x"),
                "a.yaml:6: the document has no kind; this line has a no-break space, which YAML does not take for a space",
            ),
            ("kind: List\nitems: [7]".to_owned(), "a.yaml:1: an item of the list has no kind"),
            (
                "kind: Secret\nmetadata: {name: s, annotations: {pin: 4711}}".to_owned(),
                "a.yaml:1: Secret s: metadata.annotations.pin is a number, not a string; put it in quotes",
            ),
            (
                "kind: A\nmetadata: {name: a, labels: [x]}".to_owned(),
                "a.yaml:1: A a: metadata.labels is a list, not a map",
            ),
            (
                "kind: A\nmetadata: {name: a, namespace: no}".to_owned(),
                "a.yaml:1: A a: metadata.namespace is a boolean, not a string; put it in quotes",
            ),
        ];
        for (text, expected) in cases {
            assert_eq!(read(Origin::File("a.yaml"), &text).unwrap_err(), expected);
        }
    }

    #[test]
    fn a_place_in_helms_output_names_the_template() {
        let text =
            format!("---\n# Source: shop/templates/a.yaml\n{MAP}---\n# Source: shop/templates/b.yaml\n{MAP}kind: B");
        let error = read(Origin::Helm, &text).unwrap_err();
        assert!(error.starts_with("shop/templates/b.yaml, line 4 of the rendered document: kind appears"), "{error}");
    }

    #[test]
    fn traps_that_must_be_kept_are_warned_of() {
        let pod = "{metadata: {labels: {v: 1}}, spec: {containers: [{name: c, env: [{name: X}, {name: X}]}]}}";
        let text = format!("{MAP}data: {{off: x}}\n---\nkind: Job\nmetadata: {{name: j}}\nspec: {{template: {pod}}}");
        assert_eq!(
            read(Origin::File("a.yaml"), &text).unwrap().warnings,
            [
                "a.yaml:4: the key off is read as false; put it in quotes to keep it",
                "a.yaml:6: Job j: in the pod template, metadata.labels.v is a number, not a string; put it in quotes",
                "a.yaml:6: Job j: container c sets the variable X more than once; the last value wins",
            ]
        );
    }

    #[test]
    fn warnings_are_bounded() {
        let text = format!("{MAP}data: {{on: x}}\n---\n").repeat(100);
        assert_eq!(read(Origin::Helm, &text).unwrap().warnings.len(), MAX_WARNINGS + 1);
    }
}
