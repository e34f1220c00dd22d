//! A set as a request would have it. Only the spec, labels, annotations and finalizers are ever taken from a request.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::Value;
use trueup_login::{Resource, action};
use trueup_model::appset::{Generator, SetSpec, Template};
use trueup_object::ObjectExt;
use trueup_store::StoredSet;

use crate::{ApiError, Call, services::taken_from};

pub(super) struct Draft {
    pub(super) object: Value,
    pub(super) set: StoredSet,
    pub(super) spec: Arc<SetSpec>,
}

impl Draft {
    /// Fails unless the caller may create the set.
    pub(super) async fn permitted(call: &Call, given: &Value) -> Result<Self, ApiError> {
        let draft = Self::new(call, given)?;
        let projects = projects(&draft.set);
        if projects.iter().any(|project| project.contains("{{")) {
            return Err(ApiError::invalid(
                "spec.template.spec.project: the API takes no ApplicationSet with a templated project; apply it with kubectl",
            ));
        }
        draft.require(call, action::CREATE)?;
        let namespace = &draft.set.key.namespace;
        if !call.store().serves_set_namespace(namespace) {
            let setting = "applicationsetcontroller.namespaces";
            return Err(ApiError::invalid(format!("namespace {namespace:?} is not permitted by {setting}")));
        }
        for project in projects {
            call.store().catch_up_with_project(project).await;
            if !call.config().projects.contains_key(project) {
                return Err(ApiError::invalid(format!("the ApplicationSet's project {project} does not exist")));
            }
        }
        Ok(draft)
    }

    fn new(call: &Call, given: &Value) -> Result<Self, ApiError> {
        let mut object = taken_from(call, given, &["labels", "annotations", "finalizers"])?;
        drop_blanks(&mut object["spec"]);
        let set = StoredSet::draft(&object)
            .ok_or_else(|| ApiError::invalid("metadata: a label, an annotation or a finalizer is not text"))?;
        let spec = set.spec.clone().map_err(ApiError::invalid)?;
        let is_unknown = |generator: &Generator| templates(generator).iter().all(Option::is_none);
        match spec.generators.iter().position(is_unknown) {
            Some(index) => {
                Err(ApiError::invalid(format!("spec.generators[{index}] is no generator that trueup knows")))
            }
            None => Ok(Self { object, set, spec }),
        }
    }

    pub(super) fn require(&self, call: &Call, action: &str) -> Result<(), ApiError> {
        for project in projects(&self.set) {
            let object = call.caller.app_object(project, &self.set.key.namespace, &self.set.key.name);
            call.caller.require(Resource::ApplicationSets, action, &object)?;
        }
        Ok(())
    }

    /// Labels and annotations that the request does not name stay, and so do holds.
    pub(super) fn write_into(&self, object: &mut Value) {
        object["spec"] = self.object["spec"].clone();
        for name in ["labels", "annotations"] {
            if let Some(entries) = self.object["metadata"][name].as_object().filter(|entries| !entries.is_empty()) {
                object.map_at_mut(&["metadata", name]).extend(entries.clone());
            }
        }
        // The controller's own finalizer keeps the order of a reverse deletion.
        let is_ordered =
            self.spec.strategy.as_ref().is_some_and(|it| it.deletion_order.eq_ignore_ascii_case("Reverse"));
        let mut finalizers = self.object.list_at(&["metadata", "finalizers"]).to_vec();
        let ours = Value::from(trueup_model::names::RESOURCES_FINALIZER);
        if is_ordered && object.list_at(&["metadata", "finalizers"]).contains(&ours) && !finalizers.contains(&ours) {
            finalizers.push(ours);
        }
        let metadata = object.map_at_mut(&["metadata"]);
        metadata.remove("finalizers");
        metadata.extend((!finalizers.is_empty()).then(|| ("finalizers".to_owned(), finalizers.into())));
    }
}

/// A generator's own template can put apps into another project than the set's.
pub(super) fn projects(set: &StoredSet) -> BTreeSet<&str> {
    let own = set.spec.iter().flat_map(|spec| &spec.generators).flat_map(templates).flatten().flatten();
    own.map(|template| template.spec.project.as_str()).filter(|name| !name.is_empty()).chain([set.project()]).collect()
}

/// For each kind of generator that the entry holds, its own template if it has one.
fn templates(Generator { basic, matrix, merge }: &Generator) -> [Option<Option<&Template>>; 9] {
    [
        basic.list.as_ref().map(|it| it.template.as_deref()),
        basic.clusters.as_ref().map(|it| it.template.as_deref()),
        basic.git.as_ref().map(|it| it.template.as_deref()),
        basic.scm_provider.as_ref().map(|it| it.template.as_deref()),
        basic.pull_request.as_ref().map(|it| it.template.as_deref()),
        basic.cluster_decision_resource.as_ref().map(|it| it.template.as_deref()),
        basic.plugin.as_ref().map(|it| it.template.as_deref()),
        matrix.as_ref().map(|it| it.template.as_deref()),
        merge.as_ref().map(|it| it.template.as_deref()),
    ]
}

/// Go's clients send a blank template with every generator, and Argo CD stores it.
pub(super) fn drop_blanks(holder: &mut Value) {
    let Some(Value::Array(entries)) = holder.get_mut("generators") else { return };
    for generator in entries.iter_mut().filter_map(Value::as_object_mut).flat_map(|kinds| kinds.values_mut()) {
        if let Value::Object(fields) = generator {
            fields.retain(|name, part| name != "template" || !is_blank(part));
        }
        drop_blanks(generator);
    }
}

fn is_blank(template: &Value) -> bool {
    serde::Deserialize::deserialize(template).is_ok_and(|typed: Template| typed == Template::default())
}
