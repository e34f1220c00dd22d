//! A chart: the value that produces the field is changed, in the app's last value file.
//!
//! That file is the app's own, where earlier ones and the chart's may be shared with other environments.

use serde_json::{Value, json};
use trueup_model::HelmParameter;
use trueup_object::{ObjectExt, pointer, yaml};
use trueup_render::Values;

use super::{
    Goal, Proposals, chart,
    draft::{Draft, Edit},
    guesses::{Field, Guess, guesses},
};

/// One source of values. Later ones win.
struct Layer {
    /// The source and the path, unless the values are not for us to edit.
    file: Option<(usize, String)>,
    values: Value,
}

/// For a single field.
pub(super) fn propose(
    draft: &Draft<'_>,
    goal: &Goal<'_>,
    chart: &str,
    (given, parameters): (&[Values], &[HelmParameter]),
) -> Proposals {
    let layers = layers(draft, goal.source, chart, given, parameters);
    let (values, mut new) = (merged(&layers), goal.manifest.clone());
    let path: Vec<_> = goal.hotfixes.iter().flat_map(|hotfix| hotfix.write_into(&mut new, goal.live)).collect();
    let all = guesses(&values, &Field { old: goal.manifest, new: &new, path: &path });
    let Some(own) = layers.iter().rposition(|layer| layer.file.is_some()) else {
        let hint = all.first().map(|guess| format!("; try {}", named(guess))).unwrap_or_default();
        return Proposals::none(format!("the chart is given no value file from Git{hint}"));
    };
    let (below, above) = (merged(&layers[..own]), merged(&layers[own + 1..]));
    let is_overridden = |guess: &Guess| {
        guess.iter().any(|(path, _)| above.pointer(&pointer::join(path)).is_some_and(|it| !it.is_object()))
    };
    let (overridden, open): (Vec<_>, Vec<_>) = all.into_iter().partition(is_overridden);
    let edit = |guess: &Guess| {
        let (mut changed, mut wanted) = (values.clone(), layers[own].values.clone());
        for (path, value) in guess {
            *changed.pointer_mut(&pointer::join(path))? = value.clone();
        }
        carry_over(&mut wanted, &below, &values, &changed);
        layers[own].file.clone().map(|(source, path)| Edit { source, path, document: 0, wanted })
    };
    let otherwise = match overridden.first() {
        Some(guess) => format!("the Application's own Helm values or parameters set {}", named(guess)),
        None => "no value of the chart was found to produce it".into(),
    };
    Proposals { edits: open.iter().filter_map(edit).collect(), otherwise }
}

fn named(guess: &Guess) -> String {
    guess.iter().map(|(path, _)| path.join(".")).collect::<Vec<_>>().join(" and ")
}

fn layers(draft: &Draft<'_>, source: usize, chart: &str, given: &[Values], parameters: &[HelmParameter]) -> Vec<Layer> {
    let read =
        |source: usize, path: &str| draft.documents(source, path, "").into_iter().next().unwrap_or_else(|| json!({}));
    let file = |source: usize, path: String| Layer {
        values: read(source, &path),
        file: draft.is_in_git(source).then_some((source, path)),
    };
    let mut layers = vec![Layer { file: None, values: chart::implied_values(draft, source, chart) }];
    if draft.names_in(source, chart).iter().any(|name| name == "values.yaml") {
        layers.push(file(source, format!("{chart}/values.yaml")));
    }
    layers.extend(given.iter().filter_map(|values| match values {
        Values::File { reference: None, path } => Some(file(source, path.clone())),
        Values::File { reference: Some(name), path } => Some(file(draft.source_with_ref(name)?, path.clone())),
        Values::Inline(bytes) => Some(Layer { file: None, values: yaml::read(bytes).ok()?.into_iter().next()?.value }),
    }));
    let mut set = json!({});
    parameters.iter().for_each(|parameter| chart::set(&mut set, &parameter.name, parameter.value.as_str().into()));
    layers.push(Layer { file: None, values: set });
    layers
}

fn merged(layers: &[Layer]) -> Value {
    let mut all = json!({});
    layers.iter().filter(|layer| layer.values.is_object()).for_each(|layer| merge(&mut all, &layer.values));
    all
}

/// Maps are merged, and anything else is replaced.
fn merge(under: &mut Value, over: &Value) {
    match (under, over) {
        (Value::Object(under), Value::Object(over)) => {
            over.iter().for_each(|(name, value)| merge(under.entry(name).or_insert(Value::Null), value));
        }
        (under, over) => *under = over.clone(),
    }
}

/// Changes a file so that, laid over `below`, it turns the merged values from `old` into `new`.
fn carry_over(file: &mut Value, below: &Value, old: &Value, new: &Value) {
    let (Value::Object(before), Value::Object(after)) = (old, new) else { return *file = new.clone() };
    let fields = file.map_at_mut(&[]);
    for (name, value) in after.iter().filter(|(name, value)| before.get(*name) != Some(value)) {
        carry_over(fields.entry(name).or_insert(Value::Null), &below[name], &old[name], value);
    }
    for name in before.keys().filter(|name| !after.contains_key(*name)) {
        match below.get(name) {
            Some(_) => fields.insert(name.clone(), Value::Null),
            None => fields.remove(name),
        };
    }
}
