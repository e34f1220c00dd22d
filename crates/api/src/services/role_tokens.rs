//! The project service's calls that issue and delete a role's tokens.

use serde::Deserialize;
use serde_json::json;
use trueup_cluster::Resource;
use trueup_login::TokenRequest;
use trueup_store::About;

use crate::{Call, Calls, Change, Json, Reply};

pub(super) fn register(calls: &mut Calls) {
    calls.unary("project.ProjectService/CreateToken", create);
    calls.unary("project.ProjectService/DeleteToken", delete);
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RoleToken {
    project: String,
    role: String,
    id: String,
    iat: i64,
    expires_in: i64,
}

async fn create(call: Call, RoleToken { project, role, id, expires_in, .. }: RoleToken) -> Reply {
    let request = TokenRequest { id: &id, expires_in };
    let (token, id) = call.api.logins.create_role_token(&call.caller, (&project, &role), request).await?;
    audit(&call, &project, Change::Created, &format!("created token {id} of role {role}"));
    Ok(json!({"token": token}).into())
}

/// A token that is gone already is no error, as in Argo CD.
async fn delete(call: Call, RoleToken { project, role, id, iat, .. }: RoleToken) -> Reply {
    if call.api.logins.delete_role_token(&call.caller, (&project, &role), &id, iat).await? {
        let which = if id.is_empty() { format!("issued at {iat}") } else { id };
        audit(&call, &project, Change::Deleted, &format!("deleted token {which} of role {role}"));
    }
    Json::empty()
}

fn audit(call: &Call, project: &str, change: Change, deed: &str) {
    let known = call.config().projects.get(project).cloned().and_then(Result::ok).unwrap_or_default();
    let (name, namespace) = (project.to_owned(), call.store().namespace().to_owned());
    let metadata = trueup_model::Metadata { name, namespace, uid: known.metadata.uid.clone(), ..Default::default() };
    call.audit(About::of(&Resource::PROJECTS, &metadata), change, deed);
}
