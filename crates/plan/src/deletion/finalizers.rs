//! The finalizers of an Application. Each stands for one part of its deletion, and goes when that part is done.

use trueup_model::{
    HookType,
    names::{POST_DELETE_FINALIZER, PRE_DELETE_FINALIZER, RESOURCES_FINALIZER},
};

use crate::{Propagation, Traits};

const HOOKS: [(HookType, &str); 2] =
    [(HookType::PreDelete, PRE_DELETE_FINALIZER), (HookType::PostDelete, POST_DELETE_FINALIZER)];
const CLEANUP: &str = "/cleanup";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Hooks(HookType),
    Cascade(Propagation),
    Cleanup(HookType),
}

impl Part {
    pub(super) fn of(finalizer: &str) -> Option<Self> {
        match finalizer.strip_prefix(RESOURCES_FINALIZER) {
            Some("" | "/foreground") => Some(Self::Cascade(Propagation::Foreground)),
            Some("/background") => Some(Self::Cascade(Propagation::Background)),
            _ => HOOKS.into_iter().find_map(|(hook, name)| match finalizer.strip_prefix(name)? {
                "" => Some(Self::Hooks(hook)),
                CLEANUP => Some(Self::Cleanup(hook)),
                _ => None,
            }),
        }
    }

    /// Parts are done in this order.
    pub(super) fn turn(self) -> u8 {
        match self {
            Self::Hooks(HookType::PreDelete) => 0,
            Self::Cascade(_) => 1,
            Self::Hooks(_) => 2,
            Self::Cleanup(HookType::PreDelete) => 3,
            Self::Cleanup(_) => 4,
        }
    }
}

pub fn is_our_finalizer(finalizer: &str) -> bool {
    Part::of(finalizer).is_some()
}

/// The finalizers that an app with these targets should have, if they are not the current ones.
pub fn hook_finalizers(current: &[String], targets: impl IntoIterator<Item = Traits>) -> Option<Vec<String>> {
    let mut needed = [false; HOOKS.len()];
    for traits in targets {
        needed.iter_mut().zip(HOOKS).for_each(|(needed, (hook, _))| *needed |= traits.runs_at(hook));
    }
    let mut wanted = current.to_vec();
    for (needed, (_, name)) in needed.into_iter().zip(HOOKS) {
        for finalizer in [name.to_owned(), format!("{name}{CLEANUP}")] {
            if !needed {
                wanted.retain(|other| *other != finalizer);
            } else if !wanted.contains(&finalizer) {
                wanted.push(finalizer);
            }
        }
    }
    (wanted != current).then_some(wanted)
}
