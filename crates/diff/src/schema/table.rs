//! The merge tables, and a cursor that walks them beside an object.

use serde_json::Value;

pub(super) type NodeId = usize;

/// The node that says nothing. Every table starts with it.
pub(super) const UNKNOWN: NodeId = 0;

/// How the API server decodes a scalar.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Scalar {
    #[default]
    Other,
    Text,
    Bytes,
    Double,
    Quantity,
}

/// One schema. A property that refers to a named type is a node of its own, since it can carry a default or a strategy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Node {
    pub(super) reference: Option<NodeId>,
    /// The last part of a Go type's name. Empty within custom kinds, which are stored as they are sent.
    pub(super) go_type: Box<str>,
    pub(super) scalar: Scalar,
    /// Sorted by name.
    pub(super) fields: Box<[(Box<str>, NodeId)]>,
    /// The values of a map.
    pub(super) values: Option<NodeId>,
    pub(super) items: NodeId,
    pub(super) default: Option<Value>,
    pub(super) atomic: Option<bool>,
    /// The keys of `x-kubernetes-list-type: map`, and none for a set.
    pub(super) list_keys: Option<Box<[String]>>,
    /// The key of `x-kubernetes-patch-strategy: merge`, and none for a list of scalars.
    pub(super) patch_keys: Option<Box<[String]>>,
    pub(super) retain_keys: bool,
    pub(super) replace: bool,
}

/// A position in a schema. Stepping outside the schema is allowed, and gives a place about which nothing is known.
#[derive(Clone, Copy)]
pub(crate) struct Place<'a> {
    nodes: &'a [Node],
    site: &'a Node,
    definition: &'a Node,
}

impl<'a> Place<'a> {
    /// Ids are made by the parser alone, and are always within the table.
    pub(super) fn new(nodes: &'a [Node], id: NodeId) -> Self {
        let site = &nodes[id];
        Self { nodes, site, definition: site.reference.map_or(site, |id| &nodes[id]) }
    }

    fn field_id(self, name: &str) -> Option<NodeId> {
        let fields = &self.definition.fields;
        fields.binary_search_by(|(field, _)| (**field).cmp(name)).ok().map(|index| fields[index].1)
    }

    pub(crate) fn child(self, name: &str) -> Self {
        Self::new(self.nodes, self.field_id(name).or(self.definition.values).unwrap_or(UNKNOWN))
    }

    pub(crate) fn item(self) -> Self {
        Self::new(self.nodes, self.definition.items)
    }

    pub(crate) fn has_field(self, name: &str) -> bool {
        self.field_id(name).is_some()
    }

    pub(crate) fn is_struct(self) -> bool {
        !self.definition.fields.is_empty()
    }

    pub(crate) fn is_map(self) -> bool {
        self.definition.values.is_some()
    }

    pub(crate) fn go_type(self) -> &'a str {
        &self.definition.go_type
    }

    pub(crate) fn scalar(self) -> Scalar {
        self.definition.scalar
    }

    pub(crate) fn default(self) -> Option<&'a Value> {
        self.site.default.as_ref()
    }

    pub(crate) fn field_defaults(self) -> impl Iterator<Item = (&'a str, &'a Value)> {
        let fields = self.definition.fields.iter();
        fields.filter_map(move |(name, id)| Some((&**name, self.nodes[*id].default.as_ref()?)))
    }

    /// Whether a server-side apply replaces this object whole.
    pub(crate) fn is_atomic(self) -> bool {
        self.site.atomic.or(self.definition.atomic).unwrap_or(false)
    }

    /// What identifies an item in a server-side apply. `None`: the list is replaced whole.
    pub(crate) fn list_keys(self) -> Option<&'a [String]> {
        self.site.list_keys.as_deref()
    }

    /// What identifies an item in a strategic merge patch. `None`: the list is replaced whole.
    pub(crate) fn patch_keys(self) -> Option<&'a [String]> {
        self.site.patch_keys.as_deref()
    }

    /// Whether a client-side apply clears the fields that it does not declare, here or in this list's items.
    pub(crate) fn retains_keys(self) -> bool {
        self.site.retain_keys
    }

    /// Whether a strategic merge patch replaces this object whole.
    pub(crate) fn is_replaced(self) -> bool {
        self.site.replace
    }
}
