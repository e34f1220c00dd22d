//! The CustomResourceDefinitions, under Argo CD's names so that either product can run on them.

use serde_json::{Value, json};
use trueup_model::{Application, Project, appset::ApplicationSet, names::API_VERSION};
use trueup_object::{ObjectExt, split_api_version};

use super::schema;

pub(super) fn all() -> [Value; 3] {
    let columns = json!([
        {"name": "Sync Status", "type": "string", "jsonPath": ".status.sync.status"},
        {"name": "Health Status", "type": "string", "jsonPath": ".status.health.status"},
        {"name": "Revision", "type": "string", "jsonPath": ".status.sync.revision", "priority": 10},
        {"name": "Project", "type": "string", "jsonPath": ".spec.project", "priority": 10},
    ]);
    [
        // No status subresource: clients start a sync by writing `operation` and `status` in one request.
        definition(
            "Application",
            "app",
            schema::of_resource::<Application>(),
            json!({"additionalPrinterColumns": columns, "subresources": {}}),
        ),
        definition("ApplicationSet", "appset", set_schema(), json!({"subresources": {"status": {}}})),
        definition("AppProject", "appproj", schema::of_resource::<Project>(), json!({})),
    ]
}

/// The templates of nested generators have no effect, and their fourteen copies of an Application's spec would make
/// the definition too large for a client-side apply. They are kept unchecked.
fn set_schema() -> Value {
    const ENTRY: [&str; 4] = ["properties", "generators", "items", "properties"];
    let mut schema = schema::of_resource::<ApplicationSet>();
    let entry = schema["properties"]["spec"].map_at_mut(&ENTRY);
    for (_, combining) in entry.iter_mut().filter(|(name, _)| ["matrix", "merge"].contains(&name.as_str())) {
        let nested = combining.map_at_mut(&ENTRY).values_mut();
        for template in nested.filter_map(|generator| generator.pointer_mut("/properties/template")) {
            *template = schema::any_object();
        }
    }
    schema
}

/// `version` holds whatever the kind's one version has besides its name and schema.
fn definition(kind: &str, short_name: &str, schema: Value, mut version: Value) -> Value {
    let (group, version_name) = split_api_version(API_VERSION);
    let singular = kind.to_lowercase();
    let name = format!("{singular}s.{group}");
    version["name"] = version_name.into();
    version["served"] = true.into();
    version["storage"] = true.into();
    version["schema"]["openAPIV3Schema"] = schema;
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": name, "labels": super::manifests::labels(&name)},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {
                "kind": kind,
                "listKind": format!("{kind}List"),
                "singular": singular,
                "plural": format!("{singular}s"),
                "shortNames": [short_name, format!("{short_name}s")],
            },
            "versions": [version],
        },
    })
}

#[cfg(test)]
mod tests {
    /// A client-side apply copies the whole object into an annotation.
    const ANNOTATIONS_LIMIT: usize = 256 * 1024;

    #[test]
    fn each_fits_a_client_side_apply() {
        for crd in super::all() {
            let size = crd.to_string().len();
            assert!(size < ANNOTATIONS_LIMIT - 1024, "{} has {size} bytes", crd["metadata"]["name"]);
        }
    }
}
