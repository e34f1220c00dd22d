//! Follows a path through a tree as the operating system would, but never out of the root.

use super::tree::{Item, Node, join};
use crate::error::SourceError;

/// Linux's limit.
const MAX_SYMLINKS: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Astray {
    Outside,
    Loop,
}

impl Astray {
    pub(super) fn at(self, path: &str) -> SourceError {
        match self {
            Self::Outside => SourceError::path(path, "the path leads outside the repository"),
            Self::Loop => SourceError::path(path, "too many levels of symlinks"),
        }
    }
}

pub(super) struct Walk<'a> {
    root: &'a Node,
    trail: Vec<&'a Item>,
    /// How many names deep the walk is in a place that does not exist; `..` leads back from there.
    missing: usize,
    /// The real path and the target of each symlink on the way.
    pub links: Vec<(String, &'a str)>,
}

impl<'a> Walk<'a> {
    pub(super) fn along(root: &'a Node, path: &str) -> Result<Self, Astray> {
        let mut walk = Self { root, trail: Vec::with_capacity(8), missing: 0, links: Vec::new() };
        walk.follow(path)?;
        Ok(walk)
    }

    /// Where the walk ended: never at a symlink.
    pub(super) fn node(&self) -> Option<&'a Node> {
        (self.missing == 0).then(|| self.trail.last().map_or(self.root, |item| &item.node))
    }

    pub(super) fn parent(&self) -> &'a Node {
        self.trail.iter().nth_back(1).map_or(self.root, |item| &item.node)
    }

    pub(super) fn real_path(&self) -> String {
        self.trail.iter().map(|item| &*item.name).collect::<Vec<_>>().join("/")
    }

    fn follow(&mut self, path: &str) -> Result<(), Astray> {
        for name in path.split('/') {
            match name {
                "" | "." => {}
                ".." if self.missing > 0 => self.missing -= 1,
                ".." => drop(self.trail.pop().ok_or(Astray::Outside)?),
                _ => match self.node().and_then(|node| node.child(name)) {
                    Some(Item { node: Node::Link(target), .. }) => self.follow_link(name, target)?,
                    Some(item) => self.trail.push(item),
                    None => self.missing += 1,
                },
            }
        }
        Ok(())
    }

    fn follow_link(&mut self, name: &str, target: &'a str) -> Result<(), Astray> {
        if target.starts_with('/') {
            return Err(Astray::Outside);
        }
        if self.links.len() == MAX_SYMLINKS {
            return Err(Astray::Loop);
        }
        self.links.push((join(&self.real_path(), name), target));
        self.follow(target)
    }
}
