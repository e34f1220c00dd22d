//! Project roles: their subjects, and what the API accepts in them.

use std::collections::HashSet;

use trueup_model::{Project, ProjectRole};

use super::{Resource, action, line};

pub fn role_subject(project: &str, role: &str) -> String {
    format!("proj:{project}:{role}")
}

/// The project and the role.
pub fn role_of_subject(subject: &str) -> Option<(&str, &str)> {
    subject.strip_prefix("proj:")?.split_once(':').filter(|(_, role)| !role.contains(':'))
}

/// Each role may speak only of itself, and only of its own project's objects.
pub fn validate_roles(project: &Project) -> Result<(), String> {
    let roles = &project.spec.roles;
    if let Some(name) = repeated(roles.iter().map(|role| &role.name)) {
        return Err(format!("role '{name}' already exists"));
    }
    roles.iter().try_for_each(|role| validate_role(&project.metadata.name, role))
}

fn validate_role(project: &str, ProjectRole { name, policies, groups, .. }: &ProjectRole) -> Result<(), String> {
    let is_edge = |character: char| character.is_ascii_alphanumeric();
    if !(name.starts_with(is_edge) && name.ends_with(is_edge) && is_made_of(name, "-_")) {
        return Err(format!("invalid role name '{name}': use letters and digits, with - or _ between them"));
    }
    for (what, items) in [("policy", policies), ("group", groups)] {
        if let Some(item) = repeated(items.iter()) {
            return Err(format!("{what} '{item}' already exists for role '{name}'"));
        }
    }
    for policy in policies {
        validate_policy(project, name, policy)
            .map_err(|problem| format!("invalid policy rule '{policy}': {problem}"))?;
    }
    match groups.iter().find(|group| !is_group(group)) {
        Some(group) => Err(format!(
            "invalid group {group:?}: it may not be empty, hold a quote or a line break, or begin or end with a blank, \
             and with a comma it needs quotes around it"
        )),
        None => Ok(()),
    }
}

fn validate_policy(project: &str, role: &str, policy: &str) -> Result<(), String> {
    let fields: Vec<_> = policy.split(',').map(|field| field.trim_matches(' ')).collect();
    let (["p", subject, resource, action, object, effect], false) = (&fields[..], policy.contains(['\n', '"'])) else {
        return Err("expected `p, subject, resource, action, object, allow|deny`".to_owned());
    };
    let own_subject = role_subject(project, role);
    Err(match () {
        () if *subject != own_subject => format!("the subject must be {own_subject}"),
        () if !Resource::named(resource).is_some_and(Resource::is_project_scoped) => {
            let scoped = Resource::ALL.into_iter().filter(|resource| resource.is_project_scoped());
            format!("the resource must be one of {}", scoped.map(Resource::name).collect::<Vec<_>>().join(", "))
        }
        () if !is_action(action) => format!("invalid action '{action}'"),
        () if !is_object_of(project, object) => {
            format!("the object must be {project}/*, {project}/NAME or {project}/NAMESPACE/NAME")
        }
        () if !matches!(*effect, "allow" | "deny") => "the effect must be allow or deny".to_owned(),
        () => return Ok(()),
    })
}

fn is_action(text: &str) -> bool {
    use action::{CREATE, DELETE, GET, OVERRIDE, RUN, SYNC, UPDATE};
    match text.split_once('/') {
        Some((verb, _)) => [RUN, UPDATE, DELETE].contains(&verb),
        None => ["*", GET, CREATE, UPDATE, DELETE, SYNC, OVERRIDE].contains(&text),
    }
}

fn is_object_of(project: &str, object: &str) -> bool {
    let Some((home, rest)) = object.split_once('/') else { return false };
    home == project && rest.splitn(2, '/').all(|part| !part.is_empty() && is_made_of(part, "*-_."))
}

fn is_group(group: &str) -> bool {
    let is_name = |name: &String| !name.is_empty() && !name.contains(['"', '\n', '\r', '\t']);
    group.trim() == group && matches!(line::fields(group).as_deref(), Some([name]) if is_name(name))
}

fn is_made_of(text: &str, punctuation: &str) -> bool {
    text.chars().all(|character| character.is_ascii_alphanumeric() || punctuation.contains(character))
}

fn repeated<'a>(mut items: impl Iterator<Item = &'a String>) -> Option<&'a String> {
    let mut seen = HashSet::new();
    items.find(|item| !seen.insert(*item))
}
