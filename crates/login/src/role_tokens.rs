//! Tokens of project roles. A token counts while its role exists and the project lists it, in the role or in the status.
//!
//! Both lists are written: Argo CD reads the status, and its CLI shows the role's.

use std::cmp::Reverse;

use serde_json::{Value, json};
use trueup_model::{IssuedToken, Project};
use trueup_policy::rbac::role_subject;

use crate::{AccessError, Caller, Logins, Resource, TokenRequest, action, now, token};

impl Logins {
    /// The token and its id.
    pub async fn create_role_token(
        &self,
        caller: &Caller,
        (project, role): (&str, &str),
        request: TokenRequest<'_>,
    ) -> Result<(String, String), AccessError> {
        require_keeper(caller, project, role)?;
        let issued = request.issue(now())?;
        let token = token::sign(&role_subject(project, role), &issued, caller.snapshot.server_key()?)?;
        self.edit_project(project, |object, current| {
            let missing = || AccessError::NotFound(format!("project '{project}' does not have role '{role}'"));
            let mut tokens = listed(current, role).ok_or_else(missing)?;
            if tokens.iter().any(|listed| listed.id == issued.id) {
                return Err(AccessError::Invalid(format!("token id '{}' has been used", issued.id)));
            }
            tokens.insert(0, issued.clone());
            set_listed(object, role, &tokens);
            Ok(())
        })
        .await?;
        Ok((token, issued.id))
    }

    /// Deletes the token with this id, or without one those issued at that second. False if there was none.
    pub async fn delete_role_token(
        &self,
        caller: &Caller,
        (project, role): (&str, &str),
        id: &str,
        issued: i64,
    ) -> Result<bool, AccessError> {
        require_keeper(caller, project, role)?;
        let is_meant = |entry: &mut IssuedToken| {
            (!id.is_empty() && entry.id == id) || ((id.is_empty() || has_no_id(entry)) && entry.iat == issued)
        };
        self.edit_project(project, |object, current| {
            let mut tokens = listed(current, role).unwrap_or_default();
            let found = tokens.extract_if(.., is_meant).count() > 0;
            if found {
                set_listed(object, role, &tokens);
            }
            Ok(found)
        })
        .await
    }

    /// Otherwise a later role of the same name would bring the tokens back.
    pub(crate) async fn forget_removed_roles(&self, project: &str) -> Result<(), AccessError> {
        self.edit_project(project, |object, current| {
            if let Some(Value::Object(lists)) = object.pointer_mut("/status/jwtTokensByRole") {
                removed_roles(current).for_each(|role| drop(lists.remove(role)));
            }
            Ok(())
        })
        .await
    }
}

/// A role's tokens are kept by whoever may update the project, and by the role's own groups.
fn require_keeper(caller: &Caller, project: &str, role: &str) -> Result<(), AccessError> {
    let known = caller.snapshot.config.projects.get(project).and_then(|project| project.as_ref().ok());
    let role = known.and_then(|project| project.spec.roles.iter().find(|each| each.name == role));
    if role.is_some_and(|role| role.groups.iter().any(|group| caller.groups().contains(group))) {
        return Ok(());
    }
    caller.require(Resource::Projects, action::UPDATE, project)
}

/// Newest first. None if there is no such role.
pub(crate) fn listed(project: &Project, role: &str) -> Option<Vec<IssuedToken>> {
    let in_spec = &project.spec.roles.iter().find(|each| each.name == role)?.jwt_tokens;
    let in_status = project.status.jwt_tokens_by_role.get(role).map(|list| list.items.as_slice());
    let mut tokens = [in_spec, in_status.unwrap_or_default()].concat();
    tokens.sort_by(|a, b| (Reverse(a.iat), &a.id).cmp(&(Reverse(b.iat), &b.id)));
    tokens.dedup();
    Some(tokens)
}

/// An entry that was declared by its issue time alone. Argo CD fills in that time as its id.
pub(crate) fn has_no_id(entry: &IssuedToken) -> bool {
    entry.id.is_empty() || entry.id.parse() == Ok(entry.iat)
}

pub(crate) fn removed_roles(project: &Project) -> impl Iterator<Item = &String> {
    project.status.jwt_tokens_by_role.keys().filter(|name| project.spec.roles.iter().all(|role| role.name != **name))
}

/// `project` has been read as a [`Project`], so its parts are maps or absent.
fn set_listed(project: &mut Value, role: &str, tokens: &[IssuedToken]) {
    let roles = project["spec"]["roles"].as_array_mut().into_iter().flatten();
    for fields in roles.filter(|each| each["name"] == role).filter_map(Value::as_object_mut) {
        fields.remove("jwtTokens");
        fields.extend((!tokens.is_empty()).then(|| ("jwtTokens".to_owned(), json!(tokens))));
    }
    project["status"]["jwtTokensByRole"][role] = if tokens.is_empty() { json!({}) } else { json!({"items": tokens}) };
}
