use std::sync::Arc;

use serde_json::{Value, json};
use trueup_model::{IssuedToken, Settings, settings::SettingObjects};
use trueup_store::Config;

use crate::{
    Snapshot, standing,
    token::{self, Signed, Token},
};

const NOW: i64 = 2000;

fn snapshot() -> Snapshot {
    let cm = [
        ("accounts.ada", "login, apiKey"),
        ("accounts.bot", "apiKey"),
        ("accounts.gone", "login"),
        ("accounts.gone.enabled", "false"),
        ("oidc.config", "{issuer: 'https://sso.invalid', clientID: web, cliClientID: cli}"),
    ];
    let secret = [
        ("accounts.ada.passwordMtime", "1970-01-01T00:16:40Z"),
        ("accounts.ada.tokens", r#"[{"id": "ci", "iat": 1500}, {"id": "old", "iat": 900}]"#),
    ];
    let project = json!({
        "metadata": {"name": "shop"},
        "spec": {"roles": [{"name": "ci", "jwtTokens": [{"iat": 700}]}]},
        "status": {"jwtTokensByRole": {
            "ci": {"items": [{"id": "kept", "iat": 1500}]},
            "removed": {"items": [{"id": "kept", "iat": 1500}]},
        }},
    });
    let objects = SettingObjects {
        cm: cm.map(|(key, value)| (key.to_owned(), value.to_owned())).into(),
        secret: secret.into_iter().collect(),
        ..SettingObjects::default()
    };
    let config = Config {
        settings: Arc::new(Settings::read(&objects)),
        projects: [("shop".to_owned(), Ok(Arc::new(serde_json::from_value(project).unwrap())))].into(),
        ..Config::default()
    };
    Snapshot::of(Arc::new(config), None)
}

/// A claim that `changes` sets to null is left out.
fn token(usual: &Value, changes: &Value) -> Token {
    let mut claims = usual.as_object().unwrap().clone();
    claims.extend(changes.as_object().unwrap().clone());
    claims.retain(|_, value| !value.is_null());
    Token { claims, fingerprint: String::new() }
}

fn assert_standing(usual: Value, cases: &[(Value, bool)]) {
    let snapshot = snapshot();
    for (changes, counts) in cases {
        let outcome = standing::check(&snapshot, &token(&usual, changes), NOW);
        assert_eq!(outcome.is_ok(), *counts, "{changes}: {outcome:?}");
    }
}

#[test]
fn an_accounts_token_needs_the_account_its_capability_and_its_list() {
    assert_standing(
        json!({"iss": "argocd", "sub": "ada:login", "iat": 1500, "jti": "ci"}),
        &[
            (json!({}), true),
            (json!({"exp": NOW + 1, "iat": 1000}), true),
            (json!({"exp": NOW}), false),
            (json!({"exp": "never"}), false),
            (json!({"nbf": NOW + 3600}), false),
            (json!({"iat": 999}), false),
            (json!({"iat": null}), false),
            (json!({"jti": null}), false),
            (json!({"sub": "bot:login"}), false),
            (json!({"sub": "gone:login"}), false),
            (json!({"sub": "nobody:login"}), false),
            (json!({"sub": "ada:apiKey"}), true),
            (json!({"sub": "ada"}), true),
            (json!({"sub": "ada", "jti": "deleted"}), false),
            (json!({"sub": "ada:apiKey", "iat": 1200}), false),
            (json!({"sub": "ada:apiKey", "jti": "old", "iat": 900}), false),
        ],
    );
}

#[test]
fn a_project_token_needs_its_role_and_an_entry_of_its_own() {
    assert_standing(
        json!({"iss": "argocd", "sub": "proj:shop:ci", "iat": 1500, "jti": "kept"}),
        &[
            (json!({}), true),
            (json!({"jti": "twin"}), false),
            (json!({"jti": "declared-by-time", "iat": 700}), true),
            (json!({"jti": null, "iat": 700}), true),
            (json!({"jti": null, "iat": 701}), false),
            (json!({"sub": "proj:shop:removed"}), false),
            (json!({"sub": "proj:bank:ci"}), false),
        ],
    );
}

#[test]
fn an_id_token_needs_our_issuer_one_of_our_audiences_and_an_end() {
    assert_standing(
        json!({"iss": "https://sso.invalid", "sub": "u-17", "aud": "web", "exp": 2000.5e1}),
        &[
            (json!({}), true),
            (json!({"aud": ["wiki", "cli"]}), true),
            (json!({"aud": "wiki"}), false),
            (json!({"aud": []}), false),
            (json!({"aud": null}), false),
            (json!({"iss": "https://sso.invalid/"}), false),
            (json!({"exp": null}), false),
            (json!({"sub": null}), false),
        ],
    );
}

#[test]
fn a_providers_user_is_known_by_the_upstream_id_and_the_claims_in_scope() {
    let claims = json!({"sub": "opaque", "federated_claims": {"user_id": "17"}, "groups": ["a", 1], "email": "e"});
    let identity = token(&claims, &json!({})).identity(&["groups", "email", "absent"].map(str::to_owned));
    assert_eq!((identity.subject.as_str(), identity.groups.join(" ")), ("17", "a e".to_owned()));
}

#[test]
fn no_change_to_a_token_keeps_its_signature() {
    let text = token::sign("ada:login", &IssuedToken { iat: 1, exp: 0, id: "a".into() }, b"key").unwrap();
    let is_ours = |text: &str, key: &[u8]| Signed::read(text).is_ok_and(|signed| signed.is_ours(key));
    assert!(is_ours(&text, b"key") && !is_ours(&text, b"other") && !is_ours(&text, b""));
    for at in 0..text.len() {
        let other = if text[at..].starts_with('A') { 'B' } else { 'A' };
        assert!(
            !is_ours(&text[..at], b"key") && !is_ours(&format!("{}{other}{}", &text[..at], &text[at + 1..]), b"key")
        );
    }
}
