//! What becomes of each key of `argocd-cm` and `argocd-cmd-params-cm`. The table is `catalog.txt`.

use std::sync::LazyLock;

use super::SettingProblem;
use crate::glob;

pub const CLUSTER_SECRETS: &str = "cluster Secrets";

static ROWS: LazyLock<Vec<Row>> = LazyLock::new(|| parse(include_str!("catalog.txt")));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Standing {
    Honoured,
    Needless,
    Unsupported,
}

struct Row {
    place: &'static str,
    standing: Standing,
    keys: Vec<&'static str>,
    note: &'static str,
}

fn parse(table: &'static str) -> Vec<Row> {
    let (mut rows, mut place) = (Vec::new(), "");
    for line in table.lines().filter(|line| !line.starts_with('#')) {
        if let [standing, keys, note] = line.split(" | ").collect::<Vec<_>>()[..] {
            let standing = match standing {
                "honoured" => Standing::Honoured,
                "needless" => Standing::Needless,
                _ => Standing::Unsupported,
            };
            rows.push(Row { place, standing, keys: keys.split(' ').collect(), note });
        } else if let Some(name) = line.strip_prefix('[') {
            place = name.trim_end_matches(']');
        }
    }
    rows
}

fn row_of(place: &str, key: &str, value: &str) -> Option<&'static Row> {
    let covers = |entry: &&str| match entry.split_once('=') {
        Some((pattern, harmless)) => value.trim().eq_ignore_ascii_case(harmless) && glob::matches(pattern, key),
        None => glob::matches(entry, key),
    };
    ROWS.iter().find(|row| row.place == place && row.keys.iter().any(covers))
}

/// What to say of a key that nothing has read. None if it is needless here.
pub(super) fn complaint(place: &'static str, key: &str, value: &str) -> Option<SettingProblem> {
    let problem = match row_of(place, key, value) {
        Some(Row { standing: Standing::Needless, .. }) => return None,
        Some(Row { standing: Standing::Unsupported, note, .. }) => {
            format!("trueup does not support this setting. {note}")
        }
        Some(Row { standing: Standing::Honoured, .. }) => "it is incomplete, or needs another setting".to_owned(),
        None => "trueup does not support this setting".to_owned(),
    };
    Some(SettingProblem { place, key: key.to_owned(), problem })
}

/// Why a key that nothing has read is needless, if it is.
pub fn needless(place: &'static str, key: &str, value: &str) -> Option<SettingProblem> {
    let row = row_of(place, key, value).filter(|row| row.standing == Standing::Needless)?;
    Some(SettingProblem { place, key: key.to_owned(), problem: row.note.to_owned() })
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use super::*;
    use crate::{
        StringMap, names,
        settings::{SettingObjects, Settings},
    };

    const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/settings.md");
    const GENERATED_FROM: &str = "## `argocd-cm`";

    /// With what some keys need beside them.
    fn unsupported(place: &str, key: &str, value: &str) -> Vec<SettingProblem> {
        let cm = StringMap::from([("kustomize.path.x".to_owned(), "/bin/kustomize".to_owned())]);
        let mut objects = SettingObjects { cm, ..SettingObjects::default() };
        let data = match place {
            names::SETTINGS_CONFIG_MAP => &mut objects.cm,
            names::PARAMS_CONFIG_MAP => &mut objects.params,
            _ => &mut objects.environment,
        };
        data.insert(key.to_owned(), value.to_owned());
        Settings::read(&objects).unsupported
    }

    #[test]
    fn each_key_fares_as_its_row_says() {
        let mut wrong = Vec::new();
        let rows = ROWS.iter().filter(|row| row.place != CLUSTER_SECRETS);
        for (row, entry) in rows.flat_map(|row| row.keys.iter().map(move |entry| (row, entry))) {
            let (pattern, value) = entry.split_once('=').unwrap_or((entry, "1"));
            let key = pattern.replace('*', "x");
            let reported = unsupported(row.place, &key, value);
            let is_right = match row.standing {
                Standing::Honoured | Standing::Needless => reported.is_empty(),
                Standing::Unsupported => reported.iter().any(|it| it.key == key && it.problem.ends_with(row.note)),
            };
            if !is_right || !row_of(row.place, &key, value).is_some_and(|found| std::ptr::eq(found, row)) {
                wrong.push(key);
            }
        }
        assert_eq!(wrong, [""; 0]);
    }

    /// The readers' source is the only list of what they ask for.
    #[test]
    fn each_key_that_is_read_has_an_honoured_row() {
        let call = regex::Regex::new(r#"\b(cm|params)\s*\.key(?:_or_variable)?\(\s*"([\w.]+)""#).unwrap();
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src/settings");
        let files = [folder.join("access"), folder].into_iter().flat_map(|folder| folder.read_dir().unwrap());
        let source: String = files.filter_map(|file| std::fs::read_to_string(file.unwrap().path()).ok()).collect();
        let place = |reader: &str| if reader == "cm" { names::SETTINGS_CONFIG_MAP } else { names::PARAMS_CONFIG_MAP };
        let read: Vec<_> = call.captures_iter(&source).map(|found| found.extract().1).collect();
        let is_listed = |[reader, key]: &&[&str; 2]| {
            row_of(place(reader), key, "").is_some_and(|row| row.standing == Standing::Honoured)
        };
        assert!(read.len() > 40);
        assert_eq!(read.iter().filter(|key| !is_listed(key)).map(|[_, key]| *key).collect::<Vec<_>>(), [""; 0]);
    }

    fn tables() -> String {
        let mut page = String::new();
        for place in [names::SETTINGS_CONFIG_MAP, names::PARAMS_CONFIG_MAP, "environment", CLUSTER_SECRETS] {
            writeln!(page, "## `{place}`\n\n| Keys | Standing | |\n|---|---|---|").unwrap();
            for Row { standing, keys, note, .. } in ROWS.iter().filter(|row| row.place == place) {
                writeln!(page, "| `{}` | {standing:?} | {note} |", keys.join("`, `")).unwrap();
            }
            page.push('\n');
        }
        page.trim_end().to_owned() + "\n"
    }

    #[test]
    fn the_page_shows_the_table() {
        let page = std::fs::read_to_string(PAGE).unwrap();
        let wanted = page.split(GENERATED_FROM).next().unwrap().to_owned() + &tables();
        if std::env::var_os("UPDATE_DOCS").is_some() {
            return std::fs::write(PAGE, wanted).unwrap();
        }
        assert!(page == wanted, "docs/settings.md is out of date: run this test with UPDATE_DOCS=1");
    }
}
