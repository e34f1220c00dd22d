//! The build environment, and `$NAME` expansion by Go's rules.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Variable {
    Name,
    Namespace,
    ProjectName,
    Revision,
    RevisionShort,
    RevisionShort8,
    RepoUrl,
    Path,
    TargetRevision,
}

pub(crate) const VARIABLES: [(&str, Variable); 9] = [
    ("ARGOCD_APP_NAME", Variable::Name),
    ("ARGOCD_APP_NAMESPACE", Variable::Namespace),
    ("ARGOCD_APP_PROJECT_NAME", Variable::ProjectName),
    ("ARGOCD_APP_REVISION", Variable::Revision),
    ("ARGOCD_APP_REVISION_SHORT", Variable::RevisionShort),
    ("ARGOCD_APP_REVISION_SHORT_8", Variable::RevisionShort8),
    ("ARGOCD_APP_SOURCE_REPO_URL", Variable::RepoUrl),
    ("ARGOCD_APP_SOURCE_PATH", Variable::Path),
    ("ARGOCD_APP_SOURCE_TARGET_REVISION", Variable::TargetRevision),
];

pub(crate) type Environment = Vec<(String, String)>;

/// Replaces `$NAME` and `${NAME}`. An unknown name is empty, and `$$` is `$`.
pub(crate) fn expand<'a>(text: &str, value_of: impl Fn(&str) -> Option<&'a str>) -> String {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('$') {
        let name;
        (name, rest) = split_name(after);
        expanded.extend([before, if name == "$" { "$" } else { value_of(name).unwrap_or_default() }]);
    }
    expanded + rest
}

/// A `$` that starts no name stands for itself, as `$$` does.
fn split_name(text: &str) -> (&str, &str) {
    if let Some(braced) = text.strip_prefix('{') {
        return braced.split_once('}').unwrap_or(("", braced));
    }
    if text.starts_with(|first: char| first.is_ascii_digit() || "*#$@!?-".contains(first)) {
        return text.split_at(1);
    }
    match text.find(|next: char| !next.is_ascii_alphanumeric() && next != '_').unwrap_or(text.len()) {
        0 => ("$", text),
        end => text.split_at(end),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expands_as_go_does() {
        let cases = [
            ("$A-${A}x $Ax", "a-ax "),
            ("$$5 $$A ${$}", "$5 $A $"),
            ("$2a$10$abc", "a0"),
            ("cost: 5$", "cost: 5$"),
            ("$ $/ $ü", "$ $/ $ü"),
            ("${}x ${A", "x A"),
            ("$-$*", ""),
        ];
        for (text, expected) in cases {
            assert_eq!(expand(text, |name| (name == "A").then_some("a")), expected, "{text}");
        }
    }
}
