//! What arrives on the API's port.

use http::{HeaderMap, HeaderName, HeaderValue};
use trueup_model::{Confidential, Source};
use trueup_object::json;

use crate::{
    parts,
    webhook::{self, Event, WebhookSecrets},
};

/// The lines: headers as `name=value,…`, and the body. With every secret set, no input passes.
pub fn webhooks(input: &[u8]) {
    let [headers, body] = parts(input);
    let header = |pair: &str| {
        let (name, value) = pair.split_once('=')?;
        Some((HeaderName::try_from(name).ok()?, HeaderValue::try_from(value).ok()?))
    };
    let headers: HeaderMap = headers.split(',').filter_map(header).collect();
    if let Ok(Event::Push(push)) = webhook::parse(&headers, body.as_bytes(), &WebhookSecrets::default()) {
        for revision in ["", "main", "1.x"] {
            let (repo_url, target_revision) = ("https://git.invalid/acme/shop".into(), revision.into());
            push.matches(&Source { repo_url, target_revision, ..Source::default() });
        }
    }
    // No header can hold a line break, so the fuzzer cannot learn this from a comparison.
    let secret = || Some(Confidential::new("a\nsecret that is not guessed"));
    let secrets = WebhookSecrets {
        github: secret(),
        gitlab: secret(),
        gogs: secret(),
        bitbucket_uuid: secret(),
        bitbucket_server: secret(),
        azure_username: secret(),
        azure_password: secret(),
    };
    assert!(webhook::parse(&headers, body.as_bytes(), &secrets).is_err());
}

/// The first byte chooses a method, and the rest is its request or its reply. What is decoded can be encoded.
pub fn protobuf(input: &[u8]) {
    let Some((choice, bytes)) = input.split_first() else { return };
    let methods = trueup_schema::methods();
    let method = &methods[usize::from(*choice) % methods.len()];
    for message in [method.request, method.reply] {
        if let Ok(decoded) = message.decode(bytes) {
            let encoded = message.encode(&json::to_vec(&decoded.message));
            let encoded = encoded.unwrap_or_else(|error| panic!("{}: {error}: {}", method.name, decoded.message));
            assert!(message.decode(&encoded).is_ok(), "{}: {}", method.name, decoded.message);
        }
    }
}

/// The lines: a verb, a path, a query, and the body.
pub fn rest(input: &[u8]) {
    let [verb, path, query, body] = parts(input);
    if let Ok(matched) = trueup_schema::route(&verb, &path) {
        let _ = matched.request(&query, body.as_bytes());
    }
}
