//! Finds values that differ at each render, by rendering twice where a template gives cause.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::Path,
    sync::LazyLock,
    time::{Duration, SystemTime},
};

use flate2::read::GzDecoder;
use regex::bytes::RegexSet;
use serde_json::Value;
use trueup_object::pointer;
use trueup_plan::{Role, Traits};

use crate::{manifests::add_warning, output::Output};

/// Helm loads no larger file.
const MAX_FILE: u64 = 5 << 20;
/// Nor a larger chart.
const MAX_CHART: u64 = 100 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Suspicion {
    None,
    Random,
    Clock,
}

impl Suspicion {
    /// Looks at every file, since `tpl` runs values and other files as templates too. Blocks.
    pub(crate) fn of_directory(directory: &Path) -> io::Result<Self> {
        let mut worst = Self::None;
        for entry in fs::read_dir(directory)? {
            let (kind, path) = entry.and_then(|entry| Ok((entry.file_type()?, entry.path())))?;
            worst = worst.max(match path.extension() {
                _ if kind.is_dir() => Self::of_directory(&path)?,
                // What a link leads to has been copied too.
                _ if !kind.is_file() => Self::None,
                Some(extension) if extension == "tgz" => Self::of_archive(File::open(&path)?).unwrap_or(Self::None),
                _ => Self::of_file(File::open(&path)?)?,
            });
        }
        Ok(worst)
    }

    fn of_archive(archive: File) -> io::Result<Self> {
        let mut archive = tar::Archive::new(GzDecoder::new(archive).take(MAX_CHART));
        archive.entries()?.try_fold(Self::None, |worst, entry| {
            let entry = entry?;
            // A second render costs less than unpacking archives within archives.
            let is_nested = entry.path_bytes().ends_with(b".tgz");
            Ok(worst.max(if is_nested { Self::Random } else { Self::of_file(entry)? }))
        })
    }

    fn of_file(file: impl Read) -> io::Result<Self> {
        let mut text = Vec::new();
        file.take(MAX_FILE).read_to_end(&mut text)?;
        Ok(Self::of_text(&text))
    }

    fn of_text(text: &[u8]) -> Self {
        static CALLS: LazyLock<RegexSet> = LazyLock::new(|| {
            let random =
                r"rand[A-Z]\w*|gen(?:CA|PrivateKey|SelfSigned|Signed)\w*|uuidv4|shuffle|bcrypt|htpasswd|encryptAES";
            let in_action = |names| format!(r"(?-u)\{{\{{(?:(?:[^}}]|\}}[^}}])*[^}}\w.$])?(?:{names})\b");
            RegexSet::new([random, "now|ago"].map(in_action)).expect("the patterns are valid")
        });
        match CALLS.matches(text).iter().max() {
            None => Self::None,
            Some(0) => Self::Random,
            Some(_) => Self::Clock,
        }
    }

    /// How long until a second render would read another time than one that ended just now.
    pub(crate) fn delay(self) -> Duration {
        let into_second = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().subsec_nanos();
        if self == Self::Clock { Duration::from_nanos((1_000_000_000 - into_second).into()) } else { Duration::ZERO }
    }
}

/// Notes on `first` where a second render of the same inputs differs.
pub(crate) fn mark(first: &mut Output, second: &Output) {
    if first.manifests.len() != second.manifests.len() {
        return add_warning(&mut first.warnings, || "the number of objects differs at each render".to_owned());
    }
    for (one, other) in first.manifests.iter_mut().zip(&second.manifests) {
        if one.digest == other.digest {
            continue;
        }
        let (object, mut pointers) = (one.body.to_value(), Vec::new());
        differences(&object, &other.body.to_value(), "", &mut pointers);
        let matters = |pointer: &&str| match Traits::of(&object).role() {
            Role::Resource => true,
            // Charts give hooks random names on purpose.
            Role::Hook => *pointer != "/metadata/name",
            Role::Skipped => false,
        };
        let shown = pointers.iter().map(String::as_str).filter(matters).take(5).collect::<Vec<_>>().join(", ");
        if !shown.is_empty() {
            let warning = || format!("{} {}: the value of {shown} differs at each render", one.kind, one.name);
            add_warning(&mut first.warnings, warning);
        }
        one.volatile = pointers.into();
    }
}

fn differences(one: &Value, other: &Value, pointer: &str, found: &mut Vec<String>) {
    match (one, other) {
        _ if one == other => {}
        (Value::Object(ours), Value::Object(theirs)) if ours.keys().eq(theirs.keys()) => {
            for ((key, one), other) in ours.iter().zip(theirs.values()) {
                differences(one, other, &format!("{pointer}/{}", pointer::escape(key)), found);
            }
        }
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            for (index, (one, other)) in ours.iter().zip(theirs).enumerate() {
                differences(one, other, &format!("{pointer}/{index}"), found);
            }
        }
        _ => found.push(pointer.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_call_inside_an_action_is_suspect() {
        let cases = [
            ("{{ randAlphaNum 20 | b64enc }}", Suspicion::Random),
            ("{{uuidv4}}", Suspicion::Random),
            ("{{- $ca := default (genCA \"}\" 365)\n .Values.ca }}", Suspicion::Random),
            ("{{ printf \"{%s}\" (randInt 1 9) }}", Suspicion::Random),
            ("{{ now | unixEpoch }} {{ uuidv4 }}", Suspicion::Clock),
            ("{{ .Values.now }} {{ $now }} {{ .Values.known }}", Suspicion::None),
            ("{{ .Release.Name }} is now random: randAlpha", Suspicion::None),
        ];
        for (text, expected) in cases {
            assert_eq!(Suspicion::of_text(text.as_bytes()), expected, "{text}");
        }
    }

    #[test]
    fn differences_are_the_narrowest_pointers() {
        let one = json!({"a/b": 1, "same": 1, "list": [1, 2], "grown": [1], "keys": {"x": 1}});
        let other = json!({"a/b": 2, "same": 1, "list": [1, 3], "grown": [1, 2], "keys": {"y": 1}});
        let mut found = Vec::new();
        differences(&one, &other, "", &mut found);
        assert_eq!(found, ["/a~1b", "/grown", "/keys", "/list/1"]);
    }
}
