use secrecy::ExposeSecret;

use super::*;
use crate::{
    SecretData, Settings,
    settings::tests::{from_cm, keys, strings},
};

const PROVIDER: &str = "issuer: https://sso.invalid\nclientID: gitops\n";

fn with_secret(cm: &[(&str, &str)], secret: &[(&str, &str)]) -> Settings {
    let secret = secret.iter().copied().collect();
    Settings::read(&SettingObjects { cm: strings(cm), secret, ..SettingObjects::default() })
}

#[test]
fn accounts_come_from_both_objects() {
    let settings = with_secret(
        &[("accounts.ada", "login, apiKey"), ("accounts.admin", "apiKey"), ("accounts.bot.enabled", "false")],
        &[
            ("accounts.ada.password", "$2a$hash\n"),
            ("accounts.ada.passwordMtime", "2026-01-31T13:00:00+01:00"),
            ("admin.tokens", r#"[{"id": "ci", "iat": 7}]"#),
            ("accounts.ada.tokens", "null"),
            ("accounts.undeclared.password", "$2a$hash"),
        ],
    );
    let accounts = &settings.access.accounts;
    assert_eq!(accounts.keys().collect::<Vec<_>>(), ["ada", "admin", "bot"]);
    assert_eq!(accounts["ada"].password_hash.as_ref().unwrap().expose_secret(), "$2a$hash");
    assert_eq!(accounts["ada"].password_changed.unwrap().to_string(), "2026-01-31T12:00:00Z");
    assert_eq!(accounts["admin"].capabilities, [Capability::Login, Capability::ApiKey]);
    assert_eq!((accounts["admin"].tokens[0].iat, accounts["bot"].enabled), (7, false));
    assert!(settings.problems.is_empty() && settings.unsupported.is_empty());
}

#[test]
fn what_cannot_be_read_is_reported_and_lets_nobody_in() {
    let settings = with_secret(
        &[
            ("accounts.ada", "login"),
            ("accounts.bob", "Login"),
            ("accounts.a.b", "login"),
            ("admin.enabled", "no"),
            ("users.anonymous.enabled", "True"),
        ],
        &[("accounts.ada.passwordMtime", "yesterday")],
    );
    assert!(!settings.access.has_local_logins());
    assert_eq!(settings.access.admission, Admission::Refused);
    let reported = ["accounts.ada.passwordMtime", "accounts.bob", "admin.enabled", "users.anonymous.enabled"];
    assert_eq!(keys(&settings.problems), reported);
    assert_eq!(keys(&settings.unsupported), ["accounts.a.b"]);
}

#[test]
fn a_server_key_need_not_be_text() {
    let secret = SecretData::decode(&strings(&[(SERVER_KEY, "/wCA")]));
    let settings = Settings::read(&SettingObjects { secret, ..SettingObjects::default() });
    assert_eq!(settings.access.server_key.unwrap().expose_secret(), [0xff, 0, 0x80]);
}

#[test]
fn a_session_lasts_days_or_any_duration() {
    for (text, hours) in [("", Some(24)), ("7d", Some(168)), ("120m", Some(2)), ("0s", None), ("soon", Some(24))] {
        let read = from_cm(&[("users.session.duration", text)]).access.session_duration;
        assert_eq!(read, hours.map(Duration::from_hours), "{text}");
    }
}

#[test]
fn references_reach_argocd_secret_and_labelled_secrets() {
    let config = "issuer: $sso:issuer\nclientId: 1234\nclientSecret: $oidc.secret\ncliClientID: cli";
    let settings = Settings::read(&SettingObjects {
        cm: strings(&[("oidc.config", config)]),
        secret: [("oidc.secret", "word\n")].into_iter().collect(),
        labelled_secrets: [("sso".to_owned(), [("issuer", "https://sso.invalid/")].into_iter().collect())].into(),
        ..SettingObjects::default()
    });
    let oidc = settings.access.oidc.unwrap();
    assert_eq!(oidc.connection.issuer, "https://sso.invalid/");
    assert_eq!(oidc.audiences, ["1234", "cli"]);
    assert_eq!(oidc.client_secret.unwrap().expose_secret(), "word");
    assert!(settings.problems.is_empty());
}

#[test]
fn a_problem_with_the_provider_names_the_field_and_quotes_no_value() {
    for (more, named, usable) in [
        ("clientSecret: $canary", "clientSecret", true),
        ("azure: {enableUserGroupOverageClaim: true}", "azure.enableUserGroupOverageClaim", true),
        ("refreshTokenThreshold: canary", "refreshTokenThreshold", true),
        ("allowedAudiences: canary", "allowedAudiences", false),
        ("clientSecret: [canary]", "clientSecret", false),
        ("azure: {useWorkloadIdentity: true}", "azure.useWorkloadIdentity", false),
    ] {
        let settings = from_cm(&[("oidc.config", &format!("{PROVIDER}{more}"))]);
        let [problem] = &settings.problems[..] else { panic!("{more}: {:?}", settings.problems) };
        assert!(problem.problem.starts_with(named) && !problem.problem.contains("canary"), "{problem}");
        assert_eq!(settings.access.oidc.is_some(), usable, "{more}");
    }
}

#[test]
fn dex_is_reached_directly_and_needs_a_url() {
    let dex = ("dex.config", "connectors: [{type: github, name: GitHub, config: {clientSecret: word}}]");
    let oidc = from_cm(&[dex, ("url", "https://gitops.invalid/")]).access.oidc.unwrap();
    assert_eq!(oidc.connection.issuer, "https://gitops.invalid/api/dex");
    assert_eq!(oidc.connection.via.as_deref(), Some("https://argocd-dex-server:5556"));
    assert_eq!(oidc.dex.unwrap().connectors[0].kind, "github");

    assert_eq!(from_cm(&[dex]).access.oidc_problem.unwrap().problem, "cannot be used until url is set");
    assert_eq!(keys(&from_cm(&[dex, ("oidc.config", PROVIDER)]).problems), ["dex.config"]);
}

#[test]
fn only_keys_that_end_in_csv_are_policies() {
    let rbac = strings(&[("policy.csv", "a"), ("policy.team.csv", "b"), ("policy.draft.txt", "c"), ("scopes", "[x]")]);
    let settings = Settings::read(&SettingObjects { rbac, ..SettingObjects::default() });
    assert_eq!(settings.access.rbac.policies.values().collect::<Vec<_>>(), ["a", "b"]);
    assert_eq!(settings.access.rbac.scopes, ["x"]);
    assert_eq!(keys(&settings.unsupported), ["policy.draft.txt"]);
}
