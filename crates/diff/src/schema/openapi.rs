//! Reads an OpenAPI v3 document into merge tables. Whatever is not named here, descriptions above all, is skipped unread.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::table::{Node, NodeId, Scalar, UNKNOWN};
use crate::stored::constant_defaults;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    paths: HashMap<String, PathItem>,
    components: Components,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PathItem {
    patch: Operation,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Operation {
    request_body: RequestBody,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RequestBody {
    content: HashMap<String, IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Components {
    schemas: BTreeMap<String, Definition>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Definition {
    #[serde(rename = "$ref")]
    reference: Option<String>,
    all_of: Vec<Definition>,
    r#type: String,
    format: String,
    default: Option<Value>,
    properties: BTreeMap<String, Definition>,
    additional_properties: Option<Values>,
    items: Option<Box<Definition>>,
    #[serde(rename = "x-kubernetes-group-version-kind")]
    kinds: Vec<Kind>,
    #[serde(rename = "x-kubernetes-map-type")]
    map_type: Option<String>,
    #[serde(rename = "x-kubernetes-list-type")]
    list_type: String,
    #[serde(rename = "x-kubernetes-list-map-keys")]
    list_map_keys: Vec<String>,
    #[serde(rename = "x-kubernetes-patch-strategy")]
    patch_strategy: String,
    #[serde(rename = "x-kubernetes-patch-merge-key")]
    patch_merge_key: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Values {
    Described(Box<Definition>),
    Any(IgnoredAny),
}

#[derive(Deserialize)]
struct Kind {
    kind: String,
}

#[derive(Debug)]
pub(super) struct Tables {
    pub(super) nodes: Box<[Node]>,
    pub(super) kinds: HashMap<String, NodeId>,
    /// The kinds are Go types, where custom kinds are plain JSON. Only those take a strategic merge patch.
    pub(super) built_in: bool,
}

pub(super) fn parse(json: &[u8]) -> serde_json::Result<Tables> {
    let Document { paths, components: Components { schemas } } = trueup_object::json::parse(json)?;
    let strategic = trueup_object::PatchType::Strategic.content_type();
    let built_in = paths.values().any(|path| path.patch.request_body.content.contains_key(strategic));
    let mut builder = Builder {
        nodes: vec![Node::default(); schemas.len() + 1],
        named: schemas.keys().cloned().zip(UNKNOWN + 1..).collect(),
        shared: HashMap::new(),
    };
    let mut kinds = HashMap::new();
    for ((name, mut definition), id) in schemas.into_iter().zip(UNKNOWN + 1..) {
        kinds.extend(definition.kinds.drain(..).map(|Kind { kind }| (kind, id)));
        let is_go_type = built_in || name.starts_with("io.k8s.apimachinery.");
        let go_type = name.rsplit('.').next().filter(|_| is_go_type).unwrap_or_default();
        for (field, default) in constant_defaults(go_type) {
            definition.properties.entry(field).and_modify(|property| property.default = Some(default));
        }
        let node = builder.node(definition);
        let scalar = if go_type == "Quantity" { Scalar::Quantity } else { node.scalar };
        builder.nodes[id] = Node { go_type: go_type.into(), scalar, ..node };
    }
    Ok(Tables { nodes: builder.nodes.into(), kinds, built_in })
}

struct Builder {
    nodes: Vec<Node>,
    named: HashMap<String, NodeId>,
    /// Custom kinds spell out every type in full, again and again. Equal nodes are kept once.
    shared: HashMap<Node, NodeId>,
}

impl Builder {
    fn add(&mut self, definition: Definition) -> NodeId {
        let node = self.node(definition);
        *self.shared.entry(node).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            self.nodes.len() - 1
        })
    }

    fn node(&mut self, definition: Definition) -> Node {
        let reference = definition.reference.or_else(|| definition.all_of.into_iter().find_map(|part| part.reference));
        let has_strategy = |name| definition.patch_strategy.split([',', '|']).any(|strategy| strategy == name);
        Node {
            reference: reference.and_then(|reference| self.resolve(&reference)),
            go_type: Box::default(),
            scalar: match (definition.r#type.as_str(), definition.format.as_str()) {
                ("string", "byte") => Scalar::Bytes,
                ("string", _) => Scalar::Text,
                ("number", "double") => Scalar::Double,
                _ => Scalar::Other,
            },
            fields: definition.properties.into_iter().map(|(name, field)| (name.into(), self.add(field))).collect(),
            values: definition.additional_properties.map(|values| match values {
                Values::Described(values) => self.add(*values),
                Values::Any(_) => UNKNOWN,
            }),
            items: definition.items.map_or(UNKNOWN, |items| self.add(*items)),
            default: definition.default,
            atomic: definition.map_type.map(|map_type| map_type == "atomic"),
            list_keys: matches!(definition.list_type.as_str(), "map" | "set")
                .then(|| definition.list_map_keys.into())
                .or_else(|| {
                    let keys = definition.patch_merge_key.iter().cloned();
                    (definition.list_type.is_empty() && has_strategy("merge")).then(|| keys.collect())
                }),
            patch_keys: has_strategy("merge").then(|| definition.patch_merge_key.into_iter().collect()),
            retain_keys: has_strategy("retainKeys"),
            replace: has_strategy("replace"),
        }
    }

    fn resolve(&self, reference: &str) -> Option<NodeId> {
        let name = reference.rsplit('/').next()?;
        // A CRD's `items` and `additionalProperties` are published as blanks, but are decoded as schemas.
        let name = name.strip_suffix("OrArray").or_else(|| name.strip_suffix("OrBool")).unwrap_or(name);
        self.named.get(name).copied()
    }
}
