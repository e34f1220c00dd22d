//! One question, asked of many objects. The policy is searched once for each project, not for each object.

use std::{collections::HashMap, sync::Arc};

use super::{Identity, Rbac, Resource, rules::Grants};

#[derive(Debug)]
pub struct Filter {
    rbac: Arc<Rbac>,
    who: Option<Arc<Identity>>,
    resource: Resource,
    action: String,
    /// By project; the empty name stands for none.
    grants: HashMap<String, Vec<Grants>>,
}

impl Filter {
    pub fn new(rbac: Arc<Rbac>, who: Option<Arc<Identity>>, resource: Resource, action: &str) -> Self {
        Self { rbac, who, resource, action: action.to_owned(), grants: HashMap::new() }
    }

    pub fn allows(&mut self, object: &str) -> bool {
        let project = self.rbac.project_of(self.resource, object);
        let any_covers = |grants: &[Grants]| grants.iter().any(|grants| grants.cover(object));
        if let Some(known) = self.grants.get(project.unwrap_or_default()) {
            return any_covers(known);
        }
        let found = self.rbac.grants(self.who.as_deref(), project, self.resource, &self.action);
        any_covers(self.grants.entry(project.unwrap_or_default().to_owned()).or_insert(found))
    }
}
