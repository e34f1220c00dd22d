//! Reads a value into one of our types, saying which field is wrong and which are unknown.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// The value, and the paths of the fields that the type lacks. Paths start with `name`.
pub fn read<T: DeserializeOwned>(name: &str, value: Value) -> Result<(T, Vec<String>), String> {
    let place = |path: String| format!("{name}.{path}").replace(".?", "").trim_matches('.').to_owned();
    let mut unknown = Vec::new();
    let mut note = |path: serde_ignored::Path<'_>| unknown.push(place(path.to_string()));
    let typed = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(value, &mut note));
    let describe = |error: serde_path_to_error::Error<_>| match place(error.path().to_string()).as_str() {
        "" => format!("{}", error.inner()),
        path => format!("{path}: {}", error.inner()),
    };
    Ok((typed.map_err(describe)?, unknown))
}
