//! Which signatures a project demands of a repository, and whether a given signature meets the demand.

use trueup_model::glob::Glob;
use trueup_model::{GitPolicy, Project, normalise_repo_url};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Mode {
    /// The annotated tag if the revision is one, or else the commit.
    Head,
    /// The tag, the commit, and its history back to a trusted seal.
    Strict,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Demand {
    pub mode: Mode,
    keys: Vec<String>,
}

/// What gpg says of one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Unsigned,
    /// The fingerprints of the signing key and of its primary key.
    Good([String; 2]),
    Refused {
        key: String,
        reason: &'static str,
    },
}

impl Demand {
    /// A mistake in the project is an error, so that it cannot turn verification off.
    pub(crate) fn of(project: &Project, url: &str) -> Result<Option<Self>, String> {
        let spec = &project.spec;
        let Some(git) = spec.source_integrity.as_ref().and_then(|integrity| integrity.git.as_ref()) else {
            let keys: Vec<_> = spec.signature_keys.iter().map(|key| key.key_id.clone()).collect();
            return Ok((!keys.is_empty()).then_some(Self { mode: Mode::Head, keys }));
        };
        let (mut covering, mut respelled) = (Vec::new(), Vec::new());
        for policy in &git.policies {
            match (names(policy, url, str::to_owned)?, names(policy, url, normalise_repo_url)?) {
                (Naming::Named, _) => covering.push(&policy.gpg),
                (Naming::Silent, Naming::Named) => respelled.push(&policy.gpg),
                _ => {}
            }
        }
        // `sourceRepos` permits every spelling of a URL, so a capital letter or `.git` must not escape the policy.
        let covering = if covering.is_empty() { respelled } else { covering };
        let policy = match covering[..] {
            [] => return Ok(None),
            [policy] => policy,
            _ => return Err(format!("{} sourceIntegrity policies cover it, and only one may", covering.len())),
        };
        let mode = match policy.mode.as_str() {
            "none" => return Ok(None),
            "head" => Mode::Head,
            "strict" => Mode::Strict,
            other => return Err(format!("unknown GPG mode {other:?}; expected none, head or strict")),
        };
        Ok(Some(Self { mode, keys: policy.keys.clone() }))
    }

    /// The error completes a sentence whose subject is the commit or tag.
    pub(super) fn judge(&self, verdict: &Verdict) -> Result<(), String> {
        match verdict {
            Verdict::Unsigned => Err("is unsigned".to_owned()),
            Verdict::Refused { key, reason } => Err(format!("{reason} (key {key})")),
            Verdict::Good(fingerprints) if fingerprints.iter().any(|it| self.allows(it)) => Ok(()),
            Verdict::Good([signer, _]) => {
                Err(format!("is signed with a key that the project does not allow ({signer})"))
            }
        }
    }

    /// Eight digits are too few: anyone can make a key that ends in them.
    fn allows(&self, fingerprint: &str) -> bool {
        self.keys.iter().any(|key| matches!(key.len(), 16 | 40) && fingerprint.ends_with(&key.to_ascii_uppercase()))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Naming {
    Silent,
    Named,
    Vetoed,
}

fn names(policy: &GitPolicy, url: &str, spell: fn(&str) -> String) -> Result<Naming, String> {
    let mut strongest = Naming::Silent;
    for repo in &policy.repos {
        let (naming, pattern) =
            repo.url.strip_prefix('!').map_or((Naming::Named, &*repo.url), |it| (Naming::Vetoed, it));
        if Glob::new(&spell(pattern)).map_err(|error| format!("sourceIntegrity: {error}"))?.matches(&spell(url)) {
            strongest = strongest.max(naming);
        }
    }
    Ok(strongest)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const RELEASE: &str = "0123456789ABCDEF01234567AAAAAAAAAAAAAAAA";
    const INTERN: &str = "0123456789ABCDEF01234567BBBBBBBBBBBBBBBB";

    fn policy(mode: &str, repos: &[&str]) -> Value {
        let repos: Vec<_> = repos.iter().map(|url| json!({"url": url})).collect();
        json!({"repos": repos, "gpg": {"mode": mode, "keys": [RELEASE]}})
    }

    fn integrity(policies: &[Value]) -> Value {
        json!({"sourceIntegrity": {"git": {"policies": policies}}})
    }

    #[test]
    fn a_project_demands_what_its_one_covering_policy_says() {
        let legacy = json!([{"keyID": RELEASE}]);
        let cases = [
            (json!({}), Ok(None)),
            (json!({"signatureKeys": legacy}), Ok(Some(Mode::Head))),
            (json!({"signatureKeys": legacy, "sourceIntegrity": {}}), Ok(Some(Mode::Head))),
            (json!({"signatureKeys": legacy, "sourceIntegrity": {"git": {"policies": []}}}), Ok(None)),
            (integrity(&[policy("head", &["*"])]), Ok(Some(Mode::Head))),
            (integrity(&[policy("strict", &["https://git.invalid/*"])]), Ok(Some(Mode::Strict))),
            (integrity(&[policy("none", &["*"])]), Ok(None)),
            (integrity(&[policy("head", &["https://git.invalid/Team/shop-sandbox"])]), Ok(Some(Mode::Head))),
            (integrity(&[policy("head", &["https://other.invalid/*"])]), Ok(None)),
            (integrity(&[policy("head", &["*", "!*-sandbox.git"])]), Ok(None)),
            (integrity(&[policy("head", &["!*-sandbox.git", "*"])]), Ok(None)),
            (integrity(&[policy("head", &["!*-other.git"])]), Ok(None)),
            (integrity(&[policy("head", &["*", "!*-sandbox.git"]), policy("strict", &["*"])]), Ok(Some(Mode::Strict))),
            (integrity(&[policy("head", &["*"]), policy("none", &["https://*"])]), Err("2 sourceIntegrity policies")),
            (integrity(&[policy("Head", &["*"])]), Err("unknown GPG mode")),
            (integrity(&[policy("head", &["[a-"])]), Err("not a valid glob")),
        ];
        for (spec, wanted) in cases {
            let project = serde_json::from_value(json!({"metadata": {"name": "p"}, "spec": spec})).unwrap();
            match (Demand::of(&project, "https://git.invalid/team/shop-sandbox.git"), wanted) {
                (Err(problem), Err(wanted)) => assert!(problem.contains(wanted), "{spec}: {problem}"),
                (demand, wanted) => assert_eq!(demand.unwrap().map(|it| it.mode), wanted.unwrap(), "{spec}"),
            }
        }
    }

    #[test]
    fn only_a_good_signature_of_an_allowed_key_passes() {
        let good = |signer: &str, primary: &str| Verdict::Good([signer.to_owned(), primary.to_owned()]);
        let cases = [
            (RELEASE, good(RELEASE, RELEASE), true),
            ("aaaaaaaaaaaaaaaa", good(RELEASE, RELEASE), true),
            (RELEASE, good(INTERN, RELEASE), true),
            (RELEASE, good(INTERN, INTERN), false),
            ("AAAAAAAA", good(RELEASE, RELEASE), false),
            ("", good(RELEASE, RELEASE), false),
            (RELEASE, Verdict::Unsigned, false),
            (RELEASE, Verdict::Refused { key: RELEASE.to_owned(), reason: "has a bad signature" }, false),
        ];
        for (key, verdict, passes) in cases {
            let demand = Demand { mode: Mode::Head, keys: vec![key.to_owned()] };
            assert_eq!(demand.judge(&verdict).is_ok(), passes, "{key} {verdict:?}");
        }
    }
}
