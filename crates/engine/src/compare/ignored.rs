//! The ignore rules for one object, with their jq expressions evaluated.

use serde_json::Value;
use trueup_diff::{Apply, Mode, Path, Rules, Schema, Selected, jq_documents};
use trueup_object::ObjectExt;
use trueup_script::{JqPath, JqSkipped, JqStep, ScriptError};

use crate::{site::Site, targets::Target};

pub(crate) struct Ignoring {
    rules: Rules,
    selected: Selected,
    /// Rules that were skipped.
    pub(crate) warnings: Vec<String>,
}

impl Ignoring {
    /// Fails if an expression could not be run at all: going on without it could undo what it is there to spare.
    pub(crate) async fn select(site: &Site, manifest: &Value, live: &Value) -> Result<Self, String> {
        let rules =
            Rules::select(&manifest.key(), &site.spec.ignore_differences, site.settings()).strict(site.own.strict);
        let (mut selected, mut warnings) = (Selected::default(), rules.problems().to_vec());
        let limit = site.settings().controller.jq_timeout;
        for expression in rules.worker_expressions() {
            let [target, live] = jq_documents(manifest, live);
            let complaint = |error| format!("the jq expression {expression:.200} of ignoreDifferences {error}");
            match site.engine.services.scripts.jq_paths(expression, &[&target, &live], limit).await {
                Ok(found) => {
                    let sides = [&mut selected.target, &mut selected.live];
                    sides.into_iter().zip(found).for_each(|(side, found)| side.extend(paths(found)));
                }
                Err(error) if error.may_pass() || matches!(error, ScriptError::Invalid(_)) => {
                    return Err(complaint(error));
                }
                Err(error) => warnings.push(format!("{}; it is skipped", complaint(error))),
            }
        }
        Ok(Self { rules, selected, warnings })
    }

    pub(crate) fn apply<'a>(
        &'a self,
        target: &Target,
        manifest: &'a Value,
        live: &'a Value,
        schema: &'a Schema,
        mode: Mode<'a>,
    ) -> Apply<'a> {
        let Self { rules, selected, .. } = self;
        Apply { target: manifest, live, schema, rules, selected, mode, autoscaled: target.autoscaled }
    }
}

/// An expression that fails on one document, as `.a[]` does where there is no `a`, selects nothing in it.
fn paths(found: Result<Vec<JqPath>, JqSkipped>) -> impl Iterator<Item = Path> {
    let text = |step| match step {
        JqStep::Key(key) => key,
        JqStep::Index(index) => index.to_string(),
    };
    found.into_iter().flatten().map(move |path| path.into_iter().map(text).collect())
}
