//! What an object's annotations say about syncing it.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    num::NonZeroU64,
};

use serde_json::Value;
use trueup_model::{HookType, names};
use trueup_object::{GroupKind, ObjectExt, ObjectKey};

use crate::{
    ApplyMode, OperationId, SyncOptions, Write,
    hook::{has_hook_finalizer, position},
    options::Removal,
};

const HELM_HOOK: &str = "helm.sh/hook";
const HELM_WEIGHT: &str = "helm.sh/hook-weight";
const HELM_DELETE_POLICY: &str = "helm.sh/hook-delete-policy";
const HELM_RESOURCE_POLICY: &str = "helm.sh/resource-policy";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Resource,
    /// Has no sync status, and is never pruned.
    Hook,
    /// Never applied, missed or pruned: `Skip`, or a hook for an event that does not occur, such as Helm's `test`.
    Skipped,
}

/// A summary of one target or live object. It does not depend on the object's status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traits {
    wave: i32,
    role: Role,
    /// A bit for each hook type.
    hooks: u8,
    pub(crate) delete_policy: DeletePolicy,
    pub(crate) hook_finalizer: bool,
    pub(crate) operation: Option<OperationId>,
    /// For a CRD, the kind that it defines.
    pub(crate) defines: Option<KindId>,
    pub(crate) prune_last: bool,
    pub(crate) skip_dry_run_on_missing_resource: bool,
    server_side_apply: Option<bool>,
    replace: bool,
    force: bool,
    prune: Option<Removal>,
    delete: Option<Removal>,
    helm_keep: bool,
    ignore_extraneous: bool,
    ignore_healthcheck: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct DeletePolicy {
    pub(crate) before_creation: bool,
    pub(crate) on_success: bool,
    pub(crate) on_failure: bool,
}

/// A hash of a group and kind, which keeps [`Traits`] small.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct KindId(NonZeroU64);

impl KindId {
    pub(crate) fn new(group: &str, kind: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        (group, kind).hash(&mut hasher);
        Self(NonZeroU64::MIN | hasher.finish())
    }
}

impl Traits {
    pub fn of(object: &Value) -> Self {
        Self::read(object, &mut |_, _| ())
    }

    pub fn wave(&self) -> i32 {
        self.wave
    }

    pub fn role(&self) -> Role {
        self.role
    }

    pub fn ignore_healthcheck(&self) -> bool {
        self.ignore_healthcheck
    }

    pub fn has_hook_finalizer(&self) -> bool {
        self.hook_finalizer
    }

    pub fn ignore_extraneous(&self) -> bool {
        self.ignore_extraneous
    }

    pub fn server_side_apply(&self, options: &SyncOptions) -> bool {
        self.server_side_apply.unwrap_or(options.server_side_apply)
    }

    pub fn replace(&self, options: &SyncOptions) -> bool {
        self.replace || options.replace
    }

    pub fn never_pruned(&self, options: &SyncOptions) -> bool {
        self.pruning(options) == Removal::Never
    }

    pub fn outlives_its_app(&self, options: &SyncOptions) -> bool {
        self.deletion(options) == Removal::Never
    }

    /// Whether pruning or deleting the object waits for a person's approval.
    pub fn requires_confirmation(&self, options: &SyncOptions) -> bool {
        self.pruning(options) == Removal::Confirm || self.deletion(options) == Removal::Confirm
    }

    pub(crate) fn pruning(&self, options: &SyncOptions) -> Removal {
        if self.helm_keep { Removal::Never } else { self.prune.or(options.prune).unwrap_or_default() }
    }

    pub(crate) fn deletion(&self, options: &SyncOptions) -> Removal {
        if self.helm_keep { Removal::Never } else { self.delete.or(options.delete).unwrap_or_default() }
    }

    pub(crate) fn runs_at(&self, hook: HookType) -> bool {
        self.hooks & bit(hook) != 0
    }

    /// How to write this target. `Replace` and `Force` count on the live object too.
    pub(crate) fn write(&self, key: &ObjectKey, live: Option<&Self>, options: &SyncOptions, forced: bool) -> Write {
        let mode = if self.replace(options) || live.is_some_and(|live| live.replace) {
            ApplyMode::Replace
        } else if self.server_side_apply(options) {
            ApplyMode::ServerSide
        } else {
            ApplyMode::ClientSide
        };
        let takes_others_along = key.is(&GroupKind::CRD) || key.is(&GroupKind::NAMESPACE);
        let force = (forced || self.force || live.is_some_and(|live| live.force)) && !takes_others_along;
        Write { mode, force, dry_run: false }
    }

    /// `unreadable` is told each annotation and value that has no effect.
    fn read(object: &Value, unreadable: &mut dyn FnMut(&str, &str)) -> Self {
        let is_crd = object.kind() == GroupKind::CRD.kind && object.group() == GroupKind::CRD.group;
        let defined = || KindId::new(object.text_at(&["spec", "group"]), object.text_at(&["spec", "names", "kind"]));
        let (role, hooks) = hooks(object, unreadable);
        let mut traits = Self {
            wave: wave(object, unreadable),
            role,
            hooks,
            delete_policy: delete_policy(object, unreadable),
            hook_finalizer: has_hook_finalizer(object),
            operation: OperationId::of(object),
            defines: is_crd.then(defined),
            helm_keep: listed(object, HELM_RESOURCE_POLICY).any(|policy| policy == "keep"),
            ignore_extraneous: listed(object, names::COMPARE_OPTIONS).any(|option| option == "IgnoreExtraneous"),
            ignore_healthcheck: object.annotation(names::IGNORE_HEALTHCHECK) == Some("true"),
            ..Self::default()
        };
        for option in listed(object, names::SYNC_OPTIONS) {
            if option.split_once('=').and_then(|(name, value)| traits.set_option(name, value)).is_none() {
                unreadable(names::SYNC_OPTIONS, option);
            }
        }
        traits
    }

    fn set_option(&mut self, name: &str, value: &str) -> Option<()> {
        let flag = value.parse::<bool>().ok();
        match name {
            "ServerSideApply" => self.server_side_apply = Some(flag? && self.server_side_apply != Some(false)),
            "Replace" => self.replace |= flag?,
            "Force" => self.force |= flag?,
            "PruneLast" => self.prune_last |= flag?,
            "SkipDryRunOnMissingResource" => self.skip_dry_run_on_missing_resource |= flag?,
            "Prune" => self.prune = self.prune.or(Some(Removal::parse(value)?)),
            "Delete" => self.delete = self.delete.or(Some(Removal::parse(value)?)),
            "Validate" => _ = flag?,
            _ => return None,
        }
        Some(())
    }
}

/// A message for each wave, hook type, delete policy and sync option of the object that has no effect.
pub fn unreadable_annotations(object: &Value) -> Vec<String> {
    let mut messages = Vec::new();
    Traits::read(object, &mut |annotation, value| {
        messages.push(format!("{}: {value:?} in the annotation {annotation} is not understood", object.key()));
    });
    messages
}

fn listed<'a>(object: &'a Value, annotation: &str) -> impl Iterator<Item = &'a str> {
    object.annotation(annotation).unwrap_or_default().split(',').map(str::trim).filter(|word| !word.is_empty())
}

fn bit(hook: HookType) -> u8 {
    1 << position(hook)
}

fn wave(object: &Value, unreadable: &mut dyn FnMut(&str, &str)) -> i32 {
    let number = [names::SYNC_WAVE, HELM_WEIGHT].into_iter().find_map(|annotation| {
        let text = object.annotation(annotation)?;
        text.parse::<i64>().inspect_err(|_| unreadable(annotation, text)).ok()
    });
    number.map_or(0, |number| i32::try_from(number).unwrap_or(if number < 0 { i32::MIN } else { i32::MAX }))
}

fn hooks(object: &Value, unreadable: &mut dyn FnMut(&str, &str)) -> (Role, u8) {
    let (mut own, mut helm) = (0, 0);
    for word in listed(object, names::HOOK) {
        match word {
            "PreSync" => own |= bit(HookType::PreSync),
            "Sync" => own |= bit(HookType::Sync),
            "PostSync" => own |= bit(HookType::PostSync),
            "SyncFail" => own |= bit(HookType::SyncFail),
            "PreDelete" => own |= bit(HookType::PreDelete),
            "PostDelete" => own |= bit(HookType::PostDelete),
            "Skip" => own |= bit(HookType::Skip),
            _ => unreadable(names::HOOK, word),
        }
    }
    for word in listed(object, HELM_HOOK) {
        match word {
            "pre-install" | "pre-upgrade" => helm |= bit(HookType::PreSync),
            "post-install" | "post-upgrade" => helm |= bit(HookType::PostSync),
            "pre-delete" => helm |= bit(HookType::PreDelete),
            "post-delete" => helm |= bit(HookType::PostDelete),
            _ => {}
        }
    }
    let on_deletion = bit(HookType::PreDelete) | bit(HookType::PostDelete);
    let in_sync = if own & !on_deletion == 0 { helm } else { own };
    let hooks = (in_sync | (own | helm) & on_deletion) & !bit(HookType::Skip);
    let annotated = object.annotation(names::HOOK).is_some()
        || object.annotation(HELM_HOOK).is_some_and(|events| events != "crd-install");
    match (annotated, hooks) {
        (false, _) => (Role::Resource, 0),
        (true, 0) => (Role::Skipped, 0),
        (true, _) if own == bit(HookType::Skip) => (Role::Skipped, 0),
        (true, _) => (Role::Hook, hooks),
    }
}

fn delete_policy(object: &Value, unreadable: &mut dyn FnMut(&str, &str)) -> DeletePolicy {
    let mut policy = DeletePolicy::default();
    for (annotation, [before_creation, on_success, on_failure]) in [
        (names::HOOK_DELETE_POLICY, ["BeforeHookCreation", "HookSucceeded", "HookFailed"]),
        (HELM_DELETE_POLICY, ["before-hook-creation", "hook-succeeded", "hook-failed"]),
    ] {
        for word in listed(object, annotation) {
            match word {
                _ if word == before_creation => policy.before_creation = true,
                _ if word == on_success => policy.on_success = true,
                _ if word == on_failure => policy.on_failure = true,
                _ => unreadable(annotation, word),
            }
        }
    }
    DeletePolicy { before_creation: policy.before_creation || policy == DeletePolicy::default(), ..policy }
}
