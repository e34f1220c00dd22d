//! The jq expressions that are plain paths. They always end, so they need no worker process.
//!
//! Understood: `.a`, `."a"`, `.["a"]`, `[0]`, `[]`, `?` after any of those, `|`, and `select(PATH == "text")`.

use serde_json::Value;

use super::Path;

/// Bounds the recursion. A longer expression goes to the worker.
const MAX_STEPS: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct SimplePath(Vec<(Step, OnError)>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Step {
    Field(String),
    Index(usize),
    Each,
    Select { fields: Vec<String>, equals: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum OnError {
    Fail,
    Skip,
}

impl SimplePath {
    /// `None` for any other expression, valid or not.
    pub(super) fn parse(expression: &str) -> Option<Self> {
        let (mut rest, mut steps) = (expression.trim(), Vec::new());
        loop {
            match rest.strip_prefix("select(") {
                Some(condition) => rest = select(condition, &mut steps)?,
                None => rest = path(rest, &mut steps)?,
            }
            if rest.is_empty() {
                return (steps.len() <= MAX_STEPS).then_some(Self(steps));
            }
            rest = rest.trim_start().strip_prefix('|')?.trim_start();
        }
    }

    /// The paths that exist. As in jq, a step that fails anywhere, such as `[]` on null, fails the whole expression.
    pub(super) fn find(&self, document: &Value) -> Vec<Path> {
        let mut found = Vec::new();
        walk(&self.0, document, &mut Vec::new(), &mut found).map_or_else(Vec::new, |()| found)
    }
}

fn path<'a>(text: &'a str, steps: &mut Vec<(Step, OnError)>) -> Option<&'a str> {
    let mut rest = text.starts_with('.').then_some(text)?;
    while rest.starts_with(['.', '[']) {
        let after_dot = rest.strip_prefix('.').unwrap_or(rest);
        let (step, after) = match after_dot.strip_prefix('[') {
            Some(inside) => bracket(inside)?,
            None => quoted(after_dot).or_else(|| word(after_dot)).map(|(name, after)| (Step::Field(name), after))?,
        };
        let optional = after.strip_prefix('?');
        steps.push((step, optional.map_or(OnError::Fail, |_| OnError::Skip)));
        rest = optional.unwrap_or(after);
    }
    Some(rest)
}

fn bracket(inside: &str) -> Option<(Step, &str)> {
    if let Some((name, after)) = quoted(inside) {
        return Some((Step::Field(name), after.strip_prefix(']')?));
    }
    let (index, after) = inside.split_once(']').filter(|(index, _)| !index.starts_with('+'))?;
    Some((if index.is_empty() { Step::Each } else { Step::Index(index.parse().ok()?) }, after))
}

fn word(text: &str) -> Option<(String, &str)> {
    let (name, rest) = text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len()));
    name.starts_with(|first: char| !first.is_ascii_digit()).then(|| (name.to_owned(), rest))
}

/// Text with no escapes, which could be interpolations.
fn quoted(text: &str) -> Option<(String, &str)> {
    let (inside, rest) = text.strip_prefix('"')?.split_once('"')?;
    (!inside.contains('\\')).then(|| (inside.to_owned(), rest))
}

fn select<'a>(condition: &'a str, steps: &mut Vec<(Step, OnError)>) -> Option<&'a str> {
    let mut subject = Vec::new();
    let rest = path(condition.trim_start(), &mut subject)?;
    let (equals, rest) = quoted(rest.trim_start().strip_prefix("==")?.trim_start())?;
    let field = |step| match step {
        (Step::Field(name), OnError::Fail) => Some(name),
        _ => None,
    };
    steps
        .push((Step::Select { fields: subject.into_iter().map(field).collect::<Option<_>>()?, equals }, OnError::Fail));
    rest.trim_start().strip_prefix(')')
}

/// `None` is jq's error.
fn walk(steps: &[(Step, OnError)], value: &Value, path: &mut Path, found: &mut Vec<Path>) -> Option<()> {
    let Some(((step, on_error), rest)) = steps.split_first() else {
        found.push(path.clone());
        return Some(());
    };
    let mut descend = |name: String, child: Option<&Value>| {
        path.push(name);
        let result = match child {
            Some(child) => walk(rest, child, path, found),
            None => walk(rest, &Value::Null, path, &mut Vec::new()),
        };
        path.pop();
        result
    };
    match (step, value) {
        (Step::Field(name), Value::Object(_) | Value::Null) => descend(name.clone(), value.get(name)),
        (Step::Index(index), Value::Array(_) | Value::Null) => descend(index.to_string(), value.get(index)),
        (Step::Each, Value::Object(fields)) => fields.iter().try_for_each(|(name, v)| descend(name.clone(), Some(v))),
        (Step::Each, Value::Array(items)) => {
            items.iter().enumerate().try_for_each(|(index, item)| descend(index.to_string(), Some(item)))
        }
        (Step::Select { fields, equals }, _) => {
            let subject = fields.iter().try_fold(value, |v, name| (v.is_object() || v.is_null()).then(|| &v[name]))?;
            if subject == equals { walk(rest, value, path, found) } else { Some(()) }
        }
        _ => (*on_error == OnError::Skip).then_some(()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn plain_paths_select_what_jq_selects() {
        let document = json!({"a": {"b.c/d": 1}, "list": [{"name": "x", "env": [1, 2]}, {"name": "y"}]});
        for (expression, expected) in [
            (r#".a."b.c/d""#, "a,b.c/d"),
            (r#" .["a"]["b.c/d"] "#, "a,b.c/d"),
            (".a[]", "a,b.c/d"),
            (".list[1].name", "list,1,name"),
            (".list.[].name", "list,0,name list,1,name"),
            (".list[].env", "list,0,env"),
            (".list[].env[]?", "list,0,env,0 list,0,env,1"),
            (".list[].env[]", ""),
            (".nowhere.deeper", ""),
            (".list.name", ""),
            (r#".list[] | select(.name == "y")"#, "list,1"),
            (r#".list[]|select(.name=="x").env[0]"#, "needs the worker"),
            (r#".list[] | select(.name == "x") | .env[0]"#, "list,0,env,0"),
        ] {
            let found = SimplePath::parse(expression).map(|path| path.find(&document));
            let shown = found.map(|paths| paths.iter().map(|path| path.join(",")).collect::<Vec<_>>().join(" "));
            assert_eq!(shown.as_deref().unwrap_or("needs the worker"), expected, "{expression}");
        }
    }

    #[test]
    fn anything_else_is_left_to_the_worker() {
        let long = ".a".repeat(MAX_STEPS + 1);
        for expression in
            ["", ".", "..", ".a.", ".a-b", ".a, .b", ".a[-1]", ".a[1:]", r#"."\(1)""#, ".a |", ".1", &long]
        {
            assert_eq!(SimplePath::parse(expression), None, "{expression}");
        }
    }
}
