//! Everything in an app and in the settings that bears on comparing one object.

use std::sync::Arc;

use trueup_model::settings::{CompareOptions, IgnoredStatus};
use trueup_model::{IgnoreDifferences, Settings, TrackingMethod, glob};
use trueup_object::{Digest, GroupKind, ObjectKey};

use crate::ignore::{Path, Selectors};
use crate::known_types::KnownField;

const ROLLOUT: GroupKind = GroupKind::of("argoproj.io", "Rollout");
const CLUSTER_ROLE: GroupKind = GroupKind::of("rbac.authorization.k8s.io", "ClusterRole");

#[derive(Clone, Debug, Default, Hash)]
pub struct Rules {
    pub(crate) ignored: Selectors,
    pub(crate) trusted_managers: Vec<String>,
    pub(crate) known_fields: Vec<KnownField>,
    pub(crate) compares_status: bool,
    pub(crate) ignores_aggregated_rules: bool,
    /// The label that tracked objects before annotations did, unless it still does.
    pub(crate) former_tracking_label: Option<String>,
    /// Globs for the managers that are a person's tool.
    pub(crate) people: Arc<[String]>,
    /// Whether an apply removes what those have added.
    pub(crate) strict: bool,
    problems: Vec<String>,
}

/// What the jq worker selected in the two [`crate::jq_documents`].
#[derive(Clone, Debug, Default)]
pub struct Selected {
    pub target: Vec<Path>,
    pub live: Vec<Path>,
}

impl Rules {
    pub fn select(key: &ObjectKey, app: &[IgnoreDifferences], settings: &Settings) -> Self {
        let (kind, options) = (key.group_kind(), &settings.customizations.compare);
        let tracking = settings.controller.tracking.as_ref().ok();
        let mut rules = Self {
            compares_status: !ignores_status(options, &kind),
            ignores_aggregated_rules: options.ignore_aggregated_roles && kind == CLUSTER_ROLE,
            former_tracking_label: tracking
                .filter(|tracking| tracking.method != TrackingMethod::Label && kind != GroupKind::CRD)
                .map(|tracking| tracking.label_key.clone()),
            people: settings.controller.people.clone(),
            ..Self::default()
        };
        for rule in app.iter().filter(|rule| applies_to(rule, key)) {
            rules.ignore(&rule.json_pointers, &rule.jq_path_expressions, &rule.managed_fields_managers);
        }
        for entry in settings.customizations.covering(&kind) {
            let fields = &entry.ignore_differences;
            rules.ignore(&fields.json_pointers, &fields.jq_path_expressions, &fields.managed_fields_managers);
            for known in &entry.known_type_fields {
                match KnownField::new(&known.field, &known.type_name) {
                    Some(field) => rules.known_fields.push(field),
                    None => rules.problems.push(format!(
                        "knownTypeFields of {kind}: the type {:?} of {} is not supported",
                        known.type_name, known.field
                    )),
                }
            }
        }
        if kind == ROLLOUT && rules.known_fields.is_empty() {
            rules.known_fields.extend(KnownField::new("spec.template.spec", "core/v1/PodSpec"));
        }
        rules
    }

    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    fn ignore(&mut self, pointers: &[String], expressions: &[String], managers: &[String]) {
        let malformed = pointers.iter().filter(|pointer| !pointer.starts_with('/'));
        let problem = |pointer| format!("ignoreDifferences: the JSON pointer {pointer:?} does not start with a slash");
        self.problems.extend(malformed.map(problem));
        self.ignored.add(pointers, expressions);
        self.trusted_managers.extend_from_slice(managers);
    }

    pub fn digest(&self) -> Digest {
        Digest::of(self)
    }

    /// Rules that have no effect, and why.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }

    /// The jq expressions that are more than plain paths. Their results go into [`Selected`].
    pub fn worker_expressions(&self) -> &[String] {
        &self.ignored.for_worker
    }
}

fn applies_to(rule: &IgnoreDifferences, key: &ObjectKey) -> bool {
    (rule.name.is_empty() || rule.name == key.name)
        && (rule.namespace.is_empty() || rule.namespace == key.namespace)
        && glob::matches(&rule.kind, &key.kind)
        && glob::matches(&rule.group, &key.group)
}

pub(crate) fn ignores_status(options: &CompareOptions, kind: &GroupKind) -> bool {
    match options.ignore_resource_status_field {
        IgnoredStatus::All => true,
        IgnoredStatus::Crd => *kind == GroupKind::CRD,
        IgnoredStatus::None => false,
    }
}
