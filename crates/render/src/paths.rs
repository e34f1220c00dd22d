//! Paths within a repository: relative to its root, separated by `/`, with the root as the empty path.

use std::collections::HashSet;

use trueup_model::glob::Glob;

use crate::error::{Failure, Result};

/// Joins without looking at any file. A `path` that starts with `/` starts at the root.
pub(crate) fn join(directory: &str, path: &str) -> Result<String> {
    let start = if path.starts_with('/') { "" } else { directory };
    let mut steps = Vec::new();
    for step in start.split('/').chain(path.split('/')) {
        match step {
            "" | "." => {}
            ".." => drop(steps.pop().ok_or_else(|| outside(path))?),
            _ => steps.push(step),
        }
    }
    Ok(steps.join("/"))
}

pub(crate) fn outside(path: &str) -> Failure {
    Failure::content(format_args!("{path} is outside the repository"))
}

pub(crate) fn child(directory: &str, name: &str) -> String {
    if directory.is_empty() { name.to_owned() } else { format!("{directory}/{name}") }
}

pub(crate) fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

/// The way from a directory to a path.
pub(crate) fn relative(directory: &str, path: &str) -> String {
    fn steps(path: &str) -> impl Iterator<Item = &str> {
        path.split('/').filter(|step| !step.is_empty())
    }
    let shared = steps(directory).zip(steps(path)).take_while(|(ours, theirs)| ours == theirs).count();
    let way: Vec<&str> = steps(directory).skip(shared).map(|_| "..").chain(steps(path).skip(shared)).collect();
    if way.is_empty() { ".".to_owned() } else { way.join("/") }
}

pub(crate) fn is_glob(path: &str) -> bool {
    path.contains(['*', '?', '['])
}

/// Like [`join`], for a pattern under a directory whose name is not one.
pub(crate) fn join_glob(directory: &str, pattern: &str) -> Result<String> {
    let escape = |character| "*?[{\\".contains(character).then_some('\\').into_iter().chain([character]);
    join(&directory.chars().flat_map(escape).collect::<String>(), pattern)
}

/// The paths that match, a directory's own before those below it. `**` stands for any number of directories.
///
/// `list` gives a directory's names in order, each with whether it is a directory (and not a link to one).
pub(crate) fn glob(pattern: &str, list: impl Fn(&str) -> Vec<(String, bool)>) -> Result<Vec<String>> {
    let mut steps: Vec<&str> = pattern.split('/').collect();
    if steps.last() == Some(&"**") {
        steps.push("*");
    }
    let globs = steps.iter().map(|step| Glob::new(&step.replace("[^", "[!"))).collect::<Result<Vec<_>, _>>()?;
    let (mut found, mut seen, mut pending) = (Vec::new(), HashSet::new(), vec![(String::new(), 0)]);
    while let Some((path, index)) = pending.pop() {
        if !seen.insert((path.clone(), index)) {
            continue;
        }
        let below = |next: usize| move |(name, _): (String, bool)| (name, next);
        let next: Vec<(String, usize)> = match steps.get(index) {
            None => {
                found.push(path);
                continue;
            }
            Some(&"**") => {
                list(&path).into_iter().filter(|(_, is_directory)| *is_directory).map(below(index)).collect()
            }
            Some(step) if index + 1 < steps.len() && !step.contains(['*', '?', '[', '{', '\\']) => {
                vec![((*step).to_owned(), index + 1)]
            }
            Some(_) => list(&path).into_iter().filter(|it| globs[index].matches(&it.0)).map(below(index + 1)).collect(),
        };
        pending.extend(next.into_iter().rev().map(|(name, next)| (child(&path, &name), next)));
        if steps[index] == "**" {
            pending.push((path, index + 1));
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn joins_within_the_root() {
        let cases = [
            ("apps/shop", "../../common/./a.yaml", Some("common/a.yaml")),
            ("apps/shop", "/a.yaml", Some("a.yaml")),
            ("apps/shop/", ".", Some("apps/shop")),
            ("apps", "..", Some("")),
            ("apps", "../../a", None),
            ("apps", "/../a", None),
        ];
        for (directory, path, expected) in cases {
            assert_eq!(join(directory, path).ok().as_deref(), expected, "{path}");
        }
    }

    #[test]
    fn finds_the_way_between_paths() {
        let cases = [("a/b", "a/c/d", "../c/d"), ("", "a", "a"), ("a", "", ".."), ("a", "a", ".")];
        for (directory, path, expected) in cases {
            assert_eq!(relative(directory, path), expected);
        }
    }

    #[test]
    fn globs_match_in_order() {
        let files = ["e/a/x.yaml", "e/a/y/z.yaml", "e/b.yaml", "e/c.txt", "e/z.yaml", "[x]/a.yaml"];
        let list = |directory: &str| {
            let prefix = child(directory, "");
            let rests = files.iter().filter_map(|file| file.strip_prefix(&prefix));
            let names = rests.map(|rest| (rest.split('/').next().unwrap().to_owned(), rest.contains('/')));
            names.collect::<BTreeMap<_, _>>().into_iter().collect()
        };
        let cases: [(&str, &str, &[&str]); 6] = [
            ("e", "*.yaml", &["e/b.yaml", "e/z.yaml"]),
            ("e", "**/**/*.yaml", &["e/b.yaml", "e/z.yaml", "e/a/x.yaml", "e/a/y/z.yaml"]),
            ("e", "[^b].{yaml,txt}", &["e/c.txt", "e/z.yaml"]),
            ("", "*/a/x.yaml", &["e/a/x.yaml"]),
            ("[x]", "*.yaml", &["[x]/a.yaml"]),
            ("e", "absent/*", &[]),
        ];
        for (directory, pattern, expected) in cases {
            assert_eq!(glob(&join_glob(directory, pattern).unwrap(), list).unwrap(), expected, "{pattern}");
        }
        assert!(glob("[a", list).unwrap_err().message.contains("not a valid glob"));
    }
}
