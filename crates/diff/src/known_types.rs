//! `knownTypeFields`: parts of a custom kind that its operator rewrites as Kubernetes' own types would be.

use serde_json::Value;
use trueup_model::duration;

use crate::stored::is_omitted;
use crate::stored::quantity::{Precision, canonicalise};

#[derive(Clone, Debug, Hash)]
pub(crate) struct KnownField {
    path: Vec<String>,
    kind: KnownType,
}

#[derive(Clone, Debug, Hash)]
enum KnownType {
    Quantity,
    ResourceList,
    Duration,
    Core(String),
}

impl KnownField {
    /// `None` if the type is not one that is known.
    pub(crate) fn new(dotted_path: &str, type_name: &str) -> Option<Self> {
        let kind = match type_name {
            "core/Quantity" => KnownType::Quantity,
            "core/v1/ResourceList" => KnownType::ResourceList,
            "meta/v1/Duration" => KnownType::Duration,
            _ => KnownType::Core(type_name.strip_prefix("core/v1/")?.to_owned()),
        };
        Some(Self { path: dotted_path.split('.').map(str::to_owned).collect(), kind })
    }

    pub(crate) fn normalise(&self, object: &mut Value) {
        self.kind.normalise_at(object, &self.path);
    }
}

impl KnownType {
    fn normalise_at(&self, value: &mut Value, path: &[String]) {
        match (value, path.split_first(), self) {
            (Value::Array(items), ..) => items.iter_mut().for_each(|item| self.normalise_at(item, path)),
            (value, Some((name, rest)), _) => value.get_mut(name).into_iter().for_each(|v| self.normalise_at(v, rest)),
            (value, None, Self::Quantity) => canonicalise(value, Precision::Nano),
            (value, None, Self::ResourceList) => resource_list(value),
            (Value::String(text), None, Self::Duration) => {
                if let Ok(duration) = duration::parse(text) {
                    *text = format!("{}s", duration.as_secs_f64());
                }
            }
            (value, None, Self::Core(go_type)) => core_type(value, go_type),
            _ => {}
        }
    }
}

fn resource_list(value: &mut Value) {
    let amounts = value.as_object_mut().into_iter().flat_map(|amounts| amounts.values_mut());
    amounts.for_each(|amount| canonicalise(amount, Precision::Nano));
}

/// The core types use their field names so consistently that these stand in for a schema.
fn core_type(value: &mut Value, go_type: &str) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| core_type(item, go_type)),
        Value::Object(fields) => fields.retain(|name, value| {
            match name.as_str() {
                "limits" if value.is_array() => core_type(value, "LimitRangeItem"),
                "limits" | "requests" | "overhead" | "hard" | "capacity" => resource_list(value),
                "max" | "min" | "default" | "defaultRequest" | "maxLimitRequestRatio" => resource_list(value),
                "sizeLimit" | "divisor" => canonicalise(value, Precision::Nano),
                "labels" | "annotations" | "matchLabels" | "nodeSelector" | "volumeAttributes" => {}
                "livenessProbe" | "readinessProbe" | "startupProbe" => core_type(value, "Probe"),
                "csi" => core_type(value, "CSIVolumeSource"),
                _ => core_type(value, ""),
            }
            let is_empty_map = value.as_object().is_some_and(serde_json::Map::is_empty);
            let same_as_absent = match name.as_str() {
                "resources" | "metadata" | "limits" | "requests" => is_empty_map,
                "labels" | "annotations" | "matchLabels" | "nodeSelector" => is_empty_map,
                "divisor" => *value == "0",
                _ => false,
            };
            !same_as_absent && !is_omitted(go_type, name, value)
        }),
        _ => {}
    }
}
