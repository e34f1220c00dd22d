//! The requests that make a live object what Git declares.

use std::borrow::Cow;

use serde_json::{Value, json};
use trueup_object::{LAST_APPLIED, ObjectExt, PatchType};

use crate::apply::{Apply, Ignored, Inputs, Mode, Purpose};
use crate::documents::{content, create_body, last_applied_text, tidy};
use crate::merge::ownership::Ownership;
use crate::merge::structured::{self, Rounds};
use crate::patch::Patch;

const RBAC_GROUP: &str = "rbac.authorization.k8s.io";
/// Set to `false`, this protects a binding from `kubectl auth reconcile`.
const AUTOUPDATE: &str = "rbac.authorization.kubernetes.io/autoupdate";

#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    /// To be sent in order. With none, the object is as it should be.
    Patches(Vec<Patch>),
    /// A binding's role cannot be changed: delete the binding, and create it with this body.
    Recreate(Value),
}

impl Apply<'_> {
    pub fn write(&self, ignored: Ignored) -> Write {
        let inputs = self.inputs(Purpose::Write(ignored));
        let ownership = self.ownership(&inputs.target);
        match self.mode {
            Mode::ClientSide if self.changes_role(&inputs) => Write::Recreate(create_body(self.declared(&inputs))),
            Mode::ClientSide => Write::Patches(self.client_side_patch(&inputs, &ownership).into_iter().collect()),
            Mode::ServerSide { .. } => {
                let Inputs { target, mut live, .. } = inputs;
                let rounds = structured::apply(&mut live, &target, &ownership.managers, self.schema);
                let apply = Patch { kind: PatchType::Apply, body: tidy(target) };
                let first = (rounds == Rounds::Two).then(|| apply.clone());
                Write::Patches(self.handover(ownership).into_iter().chain(first).chain([apply]).collect())
            }
        }
    }

    /// The request whose dry run predicts [`Apply::write`], or `None` if no single request does.
    pub fn dry_run(&self) -> Option<Patch> {
        let inputs = self.inputs(Purpose::Write(Ignored::Respect));
        let ownership = self.ownership(&inputs.target);
        if self.mode == Mode::ClientSide {
            let patch = || Patch::between(&inputs.live, &self.merge(&inputs, &ownership), self.schema, None);
            return (!self.changes_role(&inputs)).then(patch);
        }
        let outcome = |ownership| self.store(self.merge(&inputs, ownership), &inputs.live);
        let present = self.present_ownership();
        let needs_handover = matches!(ownership.managers, Cow::Owned(_)) && outcome(&ownership) != outcome(&present);
        (!needs_handover).then(|| Patch { kind: PatchType::Apply, body: tidy(inputs.target) })
    }

    /// The body of the PUT for `Replace=true`.
    pub fn replacement(&self, ignored: Ignored) -> Value {
        let mut body = tidy(self.inputs(Purpose::Write(ignored)).target);
        let replicas = self.live.at(&["spec", "replicas"]);
        if self.leaves_replicas() && !replicas.is_null() {
            body.map_at_mut(&["spec"]).insert("replicas".to_owned(), replicas.clone());
        }
        if self.ignores_aggregated_rules() {
            body.map_at_mut(&[]).insert("rules".to_owned(), self.live["rules"].clone());
        }
        let annotations = self.live.at(&["metadata", "annotations"]).as_object().into_iter().flatten();
        for (name, value) in annotations.filter(|(name, _)| self.is_persons_annotation(name)) {
            body.map_at_mut(&["metadata", "annotations"]).insert(name.clone(), value.clone());
        }
        body.map_at_mut(&["metadata"]).insert("resourceVersion".to_owned(), self.resource_version().clone());
        body
    }

    fn client_side_patch(&self, inputs: &Inputs, ownership: &Ownership) -> Option<Patch> {
        let merged = self.merge(inputs, ownership);
        let mut patch = Patch::between(&inputs.live, &merged, self.schema, Some(self.resource_version()));
        let record = last_applied_text(self.declared(inputs));
        if self.live.annotation(LAST_APPLIED) != Some(&record) {
            patch.body.set_annotation(LAST_APPLIED, &record);
            return Some(patch);
        }
        (self.store(merged, &inputs.live) != self.store(inputs.live.clone(), &inputs.live)).then_some(patch)
    }

    /// What last-applied records: the target as it was written, unless some of it was left to others.
    fn declared<'s>(&'s self, inputs: &'s Inputs) -> &'s Value {
        if inputs.target == content(self.target, inputs.status) { self.target } else { &inputs.target }
    }

    fn handover(&self, ownership: Ownership) -> Option<Patch> {
        let Cow::Owned(managers) = ownership.managers else { return None };
        let body = json!({"metadata": {"managedFields": managers, "resourceVersion": self.resource_version()}});
        Some(Patch { kind: PatchType::Merge, body })
    }

    /// A reference that the API server would refuse is no reason to delete a binding that works.
    fn changes_role(&self, Inputs { target, live, .. }: &Inputs) -> bool {
        let text = |binding: &Value, field| binding.text_at(&["roleRef", field]).to_owned();
        let is_valid = || {
            let names_role = matches!(
                (target.kind(), text(target, "kind").as_str()),
                ("RoleBinding", "Role" | "ClusterRole") | ("ClusterRoleBinding", "ClusterRole")
            );
            names_role && !text(target, "name").is_empty() && ["", RBAC_GROUP].contains(&&*text(target, "apiGroup"))
        };
        target.group() == RBAC_GROUP
            && ["kind", "name"].into_iter().any(|field| text(target, field) != text(live, field))
            && is_valid()
            && live.annotation(AUTOUPDATE) != Some("false")
    }

    fn resource_version(&self) -> &Value {
        self.live.at(&["metadata", "resourceVersion"])
    }
}
