//! Who may do what: `argocd-rbac-cm` and the projects' roles, with the decisions that Argo CD takes from them.
//!
//! A request is allowed if any one subject is allowed it: the default role, the user, or one of their groups. Within
//! one subject and its roles, a `deny` beats every `allow`. A project's lines count only for that project's objects.

mod built_in;
mod filter;
mod line;
mod pattern;
mod resource;
mod roles;
mod rules;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

pub use filter::Filter;
pub use resource::{Resource, action, app_object};
pub use roles::{role_of_subject, role_subject, validate_roles};
use rules::{Grants, Permission, Rules};
use trueup_model::{
    ProjectRole, names,
    settings::{MatchMode, RbacSettings},
};

/// Someone who is logged in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    pub subject: String,
    pub groups: Vec<String>,
}

#[derive(Debug)]
pub struct Rbac {
    default_role: String,
    global: Rules,
    projects: HashMap<String, Rules>,
    problems: Vec<String>,
}

impl Rbac {
    /// Every project is to be listed, with or without roles.
    pub fn new<'a>(settings: &RbacSettings, projects: impl IntoIterator<Item = (&'a str, &'a [ProjectRole])>) -> Self {
        let (mut global, mut problems) = (built_in::rules(), Vec::new());
        for (key, text) in &settings.policies {
            let place = |problem| format!("{}: {key}: {problem}", names::RBAC_CONFIG_MAP);
            problems.extend(global.read(text, settings.match_mode).into_iter().map(place));
        }
        let projects = projects.into_iter().map(|(name, roles)| {
            let rules = project_rules(name, roles, settings.match_mode, &mut problems);
            (name.to_owned(), rules)
        });
        Self { default_role: settings.default_role.clone(), global, projects: projects.collect(), problems }
    }

    /// The lines that do not do what they seem to, each with what it does instead.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }

    /// `who` is None for an anonymous caller. To ask about many objects, use a [`Filter`].
    pub fn allows(&self, who: Option<&Identity>, resource: Resource, action: &str, object: &str) -> bool {
        let grants = self.grants(who, self.project_of(resource, object), resource, action);
        grants.iter().any(|grants| grants.cover(object))
    }

    fn project_of<'a>(&self, resource: Resource, object: &'a str) -> Option<&'a str> {
        resource.project_in(object).filter(|name| self.projects.contains_key(*name))
    }

    /// What each of the caller's subjects is granted.
    fn grants(&self, who: Option<&Identity>, project: Option<&str>, resource: Resource, action: &str) -> Vec<Grants> {
        let default_role = Some(self.default_role.as_str()).filter(|role| !role.is_empty());
        // Argo CD ends by asking for the empty subject, so a line without one holds for everybody.
        let everybody = default_role.into_iter().chain([""]);
        let mut grants: Vec<_> =
            everybody.map(|subject| Grants::of(&[&self.global], subject, resource, action)).collect();
        let Some(who) = who else { return grants };
        let token_home = role_of_subject(&who.subject).map(|(home, _)| home);
        if project.zip(token_home).is_some_and(|(project, home)| project != home) {
            return grants;
        }
        let layers: Vec<_> =
            [&self.global].into_iter().chain(project.and_then(|name| self.projects.get(name))).collect();
        let groups = who.groups.iter().filter(|group| layers.iter().any(|layer| layer.binds(group)));
        let subjects = default_role.into_iter().chain([&who.subject].into_iter().chain(groups).map(String::as_str));
        grants.extend(subjects.map(|subject| Grants::of(&layers, subject, resource, action)));
        grants
    }
}

fn project_rules(project: &str, roles: &[ProjectRole], mode: MatchMode, problems: &mut Vec<String>) -> Rules {
    let mut rules = Rules::default();
    for role in roles {
        let subject = role_subject(project, &role.name);
        rules.add(&subject, Permission::allow(Resource::Projects, action::GET, project));
        // A group is written as a field of a line would be: in quotes, if it holds a comma.
        let bindings = role.groups.iter().map(|group| format!("g, {group}, {subject}"));
        for text in role.policies.iter().cloned().chain(bindings) {
            let place = |problem| format!("project {project}: role {}: {problem}", role.name);
            problems.extend(rules.read(&text, mode).into_iter().map(place));
        }
    }
    rules
}
