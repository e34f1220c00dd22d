use serde_json::{Value, json};
use trueup_model::Source;

use super::*;

const SECRET: &str = "hush";

fn secrets() -> WebhookSecrets {
    let secret = || Some(Confidential::new(SECRET));
    WebhookSecrets {
        github: secret(),
        gitlab: secret(),
        gogs: secret(),
        bitbucket_uuid: secret(),
        bitbucket_server: secret(),
        azure_username: Some(Confidential::new("azure")),
        azure_password: secret(),
    }
}

fn headers(host: Host, secret: &str, body: &[u8]) -> HeaderMap {
    let signature = hex::encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), body));
    let (prefixed, login) =
        (format!("sha256={signature}"), format!("Basic {}", BASE64_STANDARD.encode(format!("azure:{secret}"))));
    let pairs: &[(&'static str, &str)] = match host {
        Host::GitHub => &[("x-github-event", "push"), ("x-hub-signature-256", &prefixed)],
        Host::Gogs => &[("x-github-event", "push"), ("x-gogs-event", "push"), ("x-gogs-signature", &signature)],
        Host::GitLab => &[("x-gitlab-event", "Push Hook"), ("x-gitlab-token", secret)],
        Host::Bitbucket => &[("x-event-key", "repo:push"), ("x-hook-uuid", secret)],
        Host::BitbucketServer => &[("x-event-key", "repo:refs_changed"), ("x-hub-signature", &prefixed)],
        Host::AzureDevOps => &[("x-vss-activityid", "1"), ("authorization", &login)],
    };
    pairs.iter().map(|(name, value)| (http::HeaderName::from_static(name), value.parse().unwrap())).collect()
}

fn payload(host: Host, name: &str) -> Value {
    let url = "https://git.invalid/team/shop";
    match host {
        Host::GitHub | Host::Gogs => json!({"ref": name, "repository": {"html_url": url, "default_branch": "main"}}),
        Host::GitLab => json!({"ref": name, "project": {"web_url": url, "default_branch": "main"}, "repository": {}}),
        Host::Bitbucket => json!({
            "repository": {"links": {"html": {"href": url}}},
            "push": {"changes": [{"new": null, "old": {"name": "gone"}}, {"new": {"name": "main"}}]},
        }),
        Host::BitbucketServer => {
            json!({"repository": {"links": {"clone": [{"href": url}]}}, "changes": [{"ref": {"id": name}}]})
        }
        Host::AzureDevOps => json!({"eventType": "git.push", "resource": {
            "refUpdates": [{"name": name}],
            "repository": {"remoteUrl": url, "defaultBranch": "refs/heads/main"},
        }}),
    }
}

fn push(headers: &HeaderMap, body: &[u8], secrets: &WebhookSecrets) -> Push {
    match parse(headers, body, secrets) {
        Ok(Event::Push(push)) => push,
        other => panic!("{headers:?}: {other:?}"),
    }
}

fn source(url: &str, revision: &str) -> Source {
    Source { repo_url: url.to_owned(), target_revision: revision.to_owned(), ..Source::default() }
}

#[test]
fn every_host_is_verified_before_its_payload_is_read() {
    for (_, host) in HOSTS {
        let body = payload(host, "refs/heads/main").to_string().into_bytes();
        let pushed = push(&headers(host, SECRET, &body), &body, &secrets());
        assert!(pushed.matches(&source("git@git.invalid:team/shop.git", "main")), "{host:?}");
        assert_eq!(push(&headers(host, "any", &body), &body, &WebhookSecrets::default()), pushed);
        for (secret, body) in [("guess", &body[..]), ("", &body), ("guess", b"{")] {
            assert_eq!(
                parse(&headers(host, secret, body), body, &secrets()),
                Err(WebhookError::Unverified),
                "{host:?}"
            );
        }
        for body in [&b""[..], b"null", b"\xff\xfe", &[b'['; 100_000], br#"{"ref": 7}"#] {
            let outcome = parse(&headers(host, SECRET, body), body, &secrets());
            assert!(matches!(outcome, Err(WebhookError::Malformed(_))), "{host:?}: {outcome:?}");
        }
    }
    assert_eq!(parse(&HeaderMap::new(), b"{}", &secrets()), Err(WebhookError::UnknownHost));
}

#[test]
fn a_push_concerns_the_sources_that_follow_its_ref() {
    let url = "https://git.invalid/team/shop";
    let prefixed = Source { tag_prefix: "shop/".to_owned(), ..source(url, "1.*") };
    let cases = [
        ("refs/heads/main", source(url, ""), true),
        ("refs/heads/main", source(url, "refs/heads/main"), true),
        ("refs/heads/main", source("ssh://git@ssh.git.invalid:443/Team/shop.git", "HEAD"), true),
        ("refs/heads/main", source("https://me:pw@git.invalid/team/shop/", "main"), true),
        ("refs/heads/main", source("https://git.invalid/team/shop2", "main"), false),
        ("refs/heads/main", source("https://other.invalid/team/shop", "main"), false),
        ("refs/heads/team/side", source(url, "HEAD"), false),
        ("refs/heads/team/side", source(url, "side"), false),
        ("refs/heads/team/side", source(url, "team/side"), true),
        ("refs/tags/v1.4.0", source(url, "^1.2"), true),
        ("refs/tags/v2.0.0", source(url, "^1.2"), false),
        ("refs/tags/shop/v1.4.0", prefixed.clone(), true),
        ("refs/tags/v1.4.0", prefixed, false),
    ];
    for (name, source, wanted) in cases {
        let body = payload(Host::GitHub, name).to_string().into_bytes();
        let pushed = push(&headers(Host::GitHub, SECRET, &body), &body, &secrets());
        assert_eq!(pushed.matches(&source), wanted, "{name} {source:?}");
    }
}

#[test]
fn github_also_sends_forms_pings_and_packages() {
    let with = |pairs: &[(&'static str, &str)]| -> HeaderMap {
        pairs.iter().map(|(name, value)| (http::HeaderName::from_static(name), value.parse().unwrap())).collect()
    };
    let open = WebhookSecrets::default();
    assert_eq!(parse(&with(&[("x-github-event", "ping")]), b"{}", &open), Ok(Event::Ignored));

    let json = payload(Host::GitHub, "refs/heads/main").to_string();
    let form = url::form_urlencoded::Serializer::new(String::new()).append_pair("payload", &json).finish();
    let headers = with(&[("x-github-event", "push"), ("content-type", "application/x-www-form-urlencoded")]);
    assert!(push(&headers, form.as_bytes(), &open).matches(&source("https://git.invalid/team/shop", "main")));

    let package = json!({"action": "published", "package": {
        "name": "charts/shop", "package_type": "CONTAINER", "owner": {"login": "Team"},
        "package_version": {"container_metadata": {"tag": {"name": "1.2.0"}}},
    }});
    let pushed = push(&with(&[("x-github-event", "package")]), package.to_string().as_bytes(), &open);
    assert!(pushed.matches(&source("oci://ghcr.io/team/charts/shop", "1.x")));
    assert!(pushed.matches(&Source { chart: "shop".to_owned(), ..source("ghcr.io/team/charts", "1.2.0") }));
    assert!(!pushed.matches(&source("oci://ghcr.io/team/charts/shop", "2.x")));
}

#[test]
fn azure_devops_is_known_without_its_header_and_under_each_of_its_names() {
    let mut body = payload(Host::AzureDevOps, "refs/heads/main");
    body["publisherId"] = "tfs".into();
    body["resource"]["repository"]["remoteUrl"] = "https://acme.visualstudio.com/DefaultCollection/p/_git/shop".into();
    let body = body.to_string().into_bytes();
    let unnamed = |secret| {
        let mut headers = headers(Host::AzureDevOps, secret, &body);
        headers.remove("x-vss-activityid");
        headers
    };
    assert_eq!(parse(&unnamed("guess"), &body, &secrets()), Err(WebhookError::UnknownHost));
    let pushed = push(&unnamed(SECRET), &body, &secrets());
    for url in [
        "https://acme.visualstudio.com/p/_git/shop",
        "https://acme@dev.azure.com/acme/p/_git/shop",
        "git@ssh.dev.azure.com:v3/acme/p/shop",
        "acme@vs-ssh.visualstudio.com:v3/acme/p/shop",
    ] {
        assert!(pushed.matches(&source(url, "main")), "{url}");
    }
    assert!(!pushed.matches(&source("https://other.visualstudio.com/p/_git/shop", "main")));
}

#[test]
fn a_push_of_too_many_refs_is_refused() {
    let mut body = payload(Host::BitbucketServer, "");
    body["changes"] = (0..MAX_NAMES).map(|number| json!({"ref": {"id": number.to_string()}})).collect();
    let body = body.to_string().into_bytes();
    assert_eq!(parse(&headers(Host::BitbucketServer, SECRET, &body), &body, &secrets()), Err(WebhookError::TooMany));
}
