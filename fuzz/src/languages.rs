//! Go templates with Sprig, and the expressions of notification triggers.

use std::{fs, sync::LazyLock};

use jiff::Timestamp;
use serde_json::json;
use trueup_template::{Budget, Numbers, Options, Template, Value};

use crate::expr::Expression;

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn data() -> serde_json::Value {
    json!({"n": 2, "f": -1.5, "s": "shop-é", "z": null, "l": [{"k": "x", "v": 1}, "two", 3], "m": {"a/b": "c", "d": {}}})
}

pub fn templates(input: &[u8]) {
    if let Ok(template) = Template::parse(&String::from_utf8_lossy(input)) {
        let _ = template.render(&data(), &Options::new(NOW));
    }
}

/// Read from the tables, whose rows start with `("name alias"`, so that a new function is fuzzed too.
static FUNCTIONS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let tables = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../crates/template/src/functions")).unwrap();
    let text: String = tables.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let rows = text.lines().filter_map(|line| line.strip_prefix("    (\"")?.split('"').next());
    let mut names: Vec<_> = rows.flat_map(|row| row.split(' ')).map(str::to_owned).collect();
    names.sort();
    names
});

/// The first byte chooses a function. Each line after it is an argument: JSON, or else text.
pub fn functions(input: &[u8]) {
    let Some((choice, rest)) = input.split_first() else { return };
    let argument = |line: &str| Value::from_json(&line.parse().unwrap_or_else(|_| json!(line)), Numbers::Exact);
    let arguments: Vec<_> = String::from_utf8_lossy(rest).lines().map(argument).collect();
    let name = &FUNCTIONS[usize::from(*choice) % FUNCTIONS.len()];
    let _ = trueup_template::call(name, &arguments, &Budget::default(), NOW).map(|value| value.to_string());
}

pub fn expressions(input: &[u8]) {
    if let Ok(expression) = Expression::parse(&String::from_utf8_lossy(input)) {
        let _ = expression.evaluate(&Value::from_json(&data(), Numbers::Exact), NOW).map(|value| value.to_string());
    }
}
