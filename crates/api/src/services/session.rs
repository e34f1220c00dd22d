//! Logging in with a password, and asking who one is.

use serde::{Deserialize, de::IgnoredAny};
use serde_json::json;

use super::canonical;
use crate::{Calls, Json, OpenCall, Reply};

pub(super) fn register(calls: &mut Calls) {
    calls.open("session.SessionService/Create", create);
    calls.open("session.SessionService/Delete", delete);
    calls.open("session.SessionService/GetUserInfo", user_info);
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Credentials {
    username: String,
    password: String,
}

async fn create(call: OpenCall, Credentials { username, password }: Credentials) -> Reply {
    let token = call.api.logins.log_in(&username, &password).await?;
    call.add_headers(&call.api.logins.session_cookies(&call.headers, &token)?);
    Ok(json!({"token": token}).into())
}

/// As in Argo CD, this only drops the cookie. `/auth/logout` revokes the token.
async fn delete(call: OpenCall, _: IgnoredAny) -> Reply {
    call.add_headers(&call.api.logins.cleared_cookies(&call.headers));
    Json::empty()
}

async fn user_info(call: OpenCall, _: IgnoredAny) -> Reply {
    let Some(caller) = call.caller else { return Json::empty() };
    let info = json!({
        "loggedIn": caller.is_logged_in(),
        "username": caller.name(),
        "iss": caller.issuer(),
        "groups": caller.groups(),
    });
    Ok(canonical("GetUserInfoResponse", info)?.into())
}
