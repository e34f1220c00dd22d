//! How a repository, or a template of credentials, lies in its Secret, and how much of it may be shown.

use serde_json::{Value, json};
use trueup_model::{SecretData, normalise_repo_url, without_credentials};

use crate::services::secrets::Entries;

// A key of the Secret has the name of the message's field, except that a repository's `repo` is under `url`.
const CONFIDENTIAL: [&str; 9] = [
    "azureServicePrincipalClientSecret",
    "bearerToken",
    "gcpServiceAccountKey",
    "githubAppPrivateKey",
    "password",
    "sshPrivateKey",
    "tlsClientCertData",
    "tlsClientCertKey",
    "username",
];
const URLS: [&str; 3] = ["githubAppEnterpriseBaseUrl", "proxy", "url"];
const TEXTS: [&str; 7] = [
    "azureActiveDirectoryEndpoint",
    "azureServicePrincipalClientId",
    "azureServicePrincipalTenantId",
    "name",
    "noProxy",
    "project",
    "type",
];
const FLAGS: [&str; 8] = [
    "enableLfs",
    "enableOCI",
    "forceHttpBasicAuth",
    "insecure",
    "insecureIgnoreHostKey",
    "insecureOCIForceHttp",
    "useAzureWorkloadIdentity",
    "webhookManifestCacheWarmDisabled",
];
const NUMBERS: [&str; 3] = ["depth", "githubAppID", "githubAppInstallationID"];

/// From a `Repository` or `RepoCreds` message.
pub(super) fn entries(message: &Value) -> Entries {
    let keys = CONFIDENTIAL.into_iter().chain(URLS).chain(TEXTS).chain(FLAGS).chain(NUMBERS);
    let text = |key| match (key, message.get(key).or_else(|| message.get("repo").filter(|_| key == "url"))) {
        (_, Some(Value::String(text))) => text.clone(),
        (_, Some(flag_or_number)) => flag_or_number.to_string(),
        ("type", None) => "git".to_owned(),
        (_, None) => String::new(),
    };
    keys.map(|key| (key, text(key))).collect()
}

pub(super) fn data(entries: &Entries) -> SecretData {
    entries.iter().map(|(key, value)| (*key, value)).collect()
}

pub(super) fn is_same(stored: &SecretData, entries: &Entries) -> bool {
    entries.iter().all(|(key, value)| match (*key, stored.text(key)) {
        ("type", "") => value == "git",
        (_, "false") if FLAGS.contains(key) => value.is_empty(),
        (_, stored) => stored == value,
    })
}

pub(super) fn shown_repository(data: &SecretData) -> Value {
    let mut shown = json!({"repo": shown_url(data), "type": "git"});
    let present = |key: &&str| !data.text(key).is_empty();
    for key in TEXTS.into_iter().filter(present) {
        shown[key] = data.text(key).into();
    }
    for key in URLS.into_iter().filter(|key| *key != "url").filter(present) {
        shown[key] = without_credentials(data.text(key)).into();
    }
    for key in FLAGS.into_iter().filter(|key| matches!(&*data.text(key).trim().to_lowercase(), "true" | "t" | "1")) {
        shown[key] = true.into();
    }
    for (key, number) in NUMBERS.into_iter().filter_map(|key| Some((key, data.text(key).trim().parse::<i64>().ok()?))) {
        shown[key] = number.into();
    }
    shown
}

/// Without a password beside it, a user name may be a token.
pub(super) fn shown_template(data: &SecretData) -> Value {
    match data.secret("password") {
        Some(_) => json!({"url": shown_url(data), "username": data.text("username")}),
        None => json!({"url": shown_url(data)}),
    }
}

/// A lone user name, as Azure DevOps and Bitbucket put in their URLs, stays if the password is elsewhere.
pub(super) fn shown_url(data: &SecretData) -> String {
    let url = data.text("url").trim();
    let login = url.split_once("://").and_then(|(_, rest)| rest.rsplit_once('@')).map_or("", |(login, _)| login);
    let is_harmless =
        data.secret("password").is_some() && !login.contains(':') && !url.contains('?') && url.contains("://");
    if is_harmless { url.to_owned() } else { without_credentials(url) }
}

/// Equal for a URL as it is stored, as it is shown, and in its other spellings.
pub(super) fn identity(url: &str) -> String {
    normalise_repo_url(&without_credentials(url))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_stored_is_shown_again_but_for_its_credentials() {
        let open = json!({"repo": "https://git.invalid/a", "type": "helm", "enableLfs": true, "depth": 3, "proxy": "http://proxy.invalid"});
        let mut given = open.clone();
        (given["repo"], given["proxy"]) =
            ("https://me:hush@git.invalid/a".into(), "http://me:hush@proxy.invalid".into());
        CONFIDENTIAL.into_iter().for_each(|key| given[key] = "hush".into());
        let stored = data(&entries(&given));
        assert_eq!((stored.text("password"), stored.text("enableLfs"), stored.text("insecure")), ("hush", "true", ""));
        assert_eq!(shown_repository(&stored), open);
    }

    #[test]
    fn a_user_name_is_shown_only_where_it_cannot_be_the_secret() {
        let shown = |password| {
            shown_template(&data(&entries(
                &json!({"url": "https://me@git.invalid", "username": "me", "password": password}),
            )))
        };
        assert_eq!(shown("hush"), json!({"url": "https://me@git.invalid", "username": "me"}));
        assert_eq!(shown(""), json!({"url": "https://git.invalid"}));
    }
}
