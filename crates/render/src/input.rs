//! The things that an output can depend on and that are known without asking another host.

use trueup_object::SmolStr;

use crate::variables::Variable;

/// Names an input and not its value, so that one list of them serves every commit and every app with the same source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Input {
    /// A file, a directory with all below it, or that neither is there.
    Content(Tree, Box<str>),
    /// Whether a directory is there and where it really is, but not what it holds.
    Directory(Box<str>),
    /// The files directly in the app's directory.
    Files,
    /// The paths that match a pattern.
    Glob(Tree, Box<str>),
    /// Which of the files that select a tool the app's directory has.
    Markers,
    /// The `.argocd-source` file that is named after the app.
    OwnOverrides,
    /// Whether `$name` may be used.
    Reference(SmolStr),
    Variable(Variable),
    /// The app's name without its namespace.
    AppName,
    Capabilities,
    /// Which credentials are at hand, so that one project never gets what only another may fetch.
    Project,
    /// The plugins that are listening.
    Plugins,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Tree {
    Own,
    /// The source with this `ref`.
    Reference(SmolStr),
}
