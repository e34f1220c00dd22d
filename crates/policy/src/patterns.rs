//! A project's lists of patterns. In `sourceRepos` and `destinations`, `!pattern` vetoes what it names and allows everything else.

use trueup_model::{
    Destination,
    glob::{Glob, GlobError},
    normalise_repo_url,
};

use crate::Cluster;

#[derive(Clone, Debug)]
struct Pattern {
    negated: bool,
    glob: Result<Glob, GlobError>,
}

impl Pattern {
    fn new(text: &str, compile: impl Fn(&str) -> Result<Glob, GlobError>) -> Self {
        let vetoed = text.strip_prefix('!');
        Self { negated: vetoed.is_some(), glob: compile(vetoed.unwrap_or(text)) }
    }

    /// A pattern that is not valid allows nothing, so an unreadable veto vetoes everything.
    fn allows(&self, text: &str) -> bool {
        self.glob.as_ref().is_ok_and(|glob| glob.matches(text) != self.negated)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct SourcePatterns(Vec<Pattern>);

impl SourcePatterns {
    pub(crate) fn new<'a>(patterns: impl Iterator<Item = &'a str>) -> Self {
        let compile = |pattern: &str| match normalise_repo_url(pattern).as_str() {
            "*" => Glob::new("*"),
            pattern => Glob::new(pattern).map(|glob| glob.with_separator('/')),
        };
        Self(patterns.map(|pattern| Pattern::new(pattern, compile)).collect())
    }

    pub(crate) fn allow(&self, url: &str) -> bool {
        let url = normalise_repo_url(url);
        self.0.iter().any(|pattern| pattern.allows(&url))
            && self.0.iter().all(|pattern| !pattern.negated || pattern.allows(&url))
    }

    pub(crate) fn errors(&self) -> impl Iterator<Item = &GlobError> {
        self.0.iter().filter_map(|pattern| pattern.glob.as_ref().err())
    }
}

#[derive(Clone, Debug)]
struct DestinationPattern {
    server: Pattern,
    name: Pattern,
    namespace: Pattern,
}

#[derive(Clone, Debug)]
pub(crate) struct DestinationPatterns(Vec<DestinationPattern>);

impl DestinationPatterns {
    pub(crate) fn new<'a>(destinations: impl Iterator<Item = &'a Destination>) -> Self {
        let pattern = |text: &str| Pattern::new(text, Glob::new);
        let parse = |Destination { server, name, namespace }: &Destination| DestinationPattern {
            server: pattern(server),
            name: pattern(name),
            namespace: pattern(namespace),
        };
        Self(destinations.map(parse).collect())
    }

    pub(crate) fn allow(&self, cluster: Cluster<'_>, namespace: &str) -> bool {
        let mut allowed = false;
        for rule in &self.0 {
            let by_server = !cluster.server.is_empty() && rule.server.allows(cluster.server);
            let by_name = !cluster.name.is_empty() && rule.name.allows(cluster.name);
            let vetoes = match (by_server || by_name, rule.namespace.allows(namespace)) {
                (true, true) => {
                    allowed = true;
                    false
                }
                // Argo CD lets a vetoed name count in every namespace, and a vetoed server only in the rule's.
                (true, false) => rule.namespace.negated || (rule.name.negated && !by_name),
                (false, in_namespace) => rule.name.negated || (rule.server.negated && in_namespace),
            };
            if vetoes {
                return false;
            }
        }
        allowed
    }

    pub(crate) fn errors(&self) -> impl Iterator<Item = &GlobError> {
        let patterns = self.0.iter().flat_map(|rule| [&rule.server, &rule.name, &rule.namespace]);
        patterns.filter_map(|pattern| pattern.glob.as_ref().err())
    }
}
