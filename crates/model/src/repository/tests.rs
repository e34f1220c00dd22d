use super::*;

fn secrets(list: &[&[(&str, &str)]]) -> Vec<(String, SecretData)> {
    list.iter().enumerate().map(|(n, pairs)| (format!("s{n}"), pairs.iter().copied().collect())).collect()
}

fn credentials(repositories: &[&[(&str, &str)]], templates: &[&[(&str, &str)]]) -> Credentials {
    let (repositories, templates) = (secrets(repositories), secrets(templates));
    Credentials::new(&CredentialObjects { repositories, templates, ..CredentialObjects::default() })
}

fn password(access: &Access) -> &str {
    access.password.as_ref().map_or("", Confidential::expose)
}

#[test]
fn the_projects_own_secret_wins_then_a_shared_one_then_the_longest_template() {
    let known = credentials(
        &[
            &[("url", "https://git.invalid/shop/web"), ("password", "shared\n")],
            &[("url", "https://git.invalid/shop/web.git"), ("password", "red"), ("project", "red")],
            &[("url", "https://git.invalid/secret"), ("password", "red"), ("project", "red")],
            &[("url", "https://git.invalid/shop/big"), ("enableLfs", "true")],
            &[("url", "git@git.invalid:shop/ssh.git"), ("password", "ssh")],
        ],
        &[
            &[("url", "https://git.invalid/shop/"), ("password", "shop")],
            &[("url", "https://git.invalid/shop/team-"), ("password", "team")],
            &[("url", "https://other.invalid"), ("password", "other")],
            &[("url", "https://red.invalid"), ("password", "red"), ("project", "red")],
            &[("password", "no URL")],
        ],
    );
    for (url, project, wanted) in [
        ("https://GIT.invalid/shop/web.git", "blue", "shared"),
        ("https://git.invalid/shop/web", "red", "red"),
        ("https://git.invalid/secret", "blue", ""),
        ("https://git.invalid/shop/big", "blue", "shop"),
        ("https://git.invalid/shop/team-a", "blue", "team"),
        ("https://git.invalid/shopping", "blue", ""),
        ("ssh://git@git.invalid/shop/ssh", "blue", "ssh"),
        ("https://other.invalid:8443/a", "blue", "other"),
        ("https://other.invalid.evil.invalid/a", "blue", ""),
        ("https://other.invalid:x@evil.invalid/a", "blue", ""),
        ("https://red.invalid/a", "red", "red"),
        ("https://red.invalid/a", "blue", ""),
    ] {
        assert_eq!(password(&known.access(url, project)), wanted, "{url} in {project}");
    }
    assert!(known.access("https://git.invalid/shop/big", "blue").enable_lfs);
}

#[test]
fn a_dependency_finds_its_registry_by_name_or_by_a_path_above_it() {
    let known =
        credentials(&[&[("url", "oci.invalid/team"), ("name", "team"), ("password", "p"), ("project", "a")]], &[]);
    assert_eq!([known.url_named("team", "a"), known.url_named("team", "b")], [Some("oci.invalid/team"), None]);
    let found = ["a", "b"].map(|project| known.dependency_access("oci://oci.invalid/team/charts", project));
    assert_eq!(found.each_ref().map(password), ["p", ""]);
}

#[test]
fn a_secret_that_cannot_be_used_says_why_without_its_values() {
    for (key, value, wanted) in [
        ("gcpServiceAccountKey", "canary", "Secret s0: gcpServiceAccountKey is not supported"),
        ("useAzureWorkloadIdentity", "true", "useAzureWorkloadIdentity is not supported"),
        ("azureServicePrincipalClientSecret", "canary", "is not supported"),
        ("depth", "canary", "depth must be a whole number"),
        ("enableLfs", "canary", "enableLfs must be true or false"),
        ("password", "canary\nmore", "password must be a single line"),
        ("tlsClientCertKey", "canary", "must be given together"),
        ("githubAppPrivateKey", "canary", "githubAppID is needed"),
    ] {
        let secret: &[_] = &[("url", "https://git.invalid/a"), (key, value)];
        for known in [credentials(&[secret], &[]), credentials(&[], &[secret])] {
            let access = known.access("https://git.invalid/a", "default");
            assert!(access.problem.as_ref().unwrap().contains(wanted), "{access:?}");
            assert!(!format!("{known:?}").contains("canary"));
        }
    }
}

#[test]
fn a_cloud_identity_beside_a_password_is_no_problem() {
    let secret: &[_] = &[("url", "https://git.invalid/a"), ("password", "p"), ("gcpServiceAccountKey", "{}")];
    assert_eq!(credentials(&[secret], &[]).access("https://git.invalid/a", "default").problem, None);
}

#[test]
fn urls_are_taken_apart() {
    for (url, transport, address, host, path) in [
        (
            "https://me:pw@Git.invalid:8443/a/b.git",
            Transport::Http,
            "https://Git.invalid:8443/a/b.git",
            "git.invalid",
            "a/b.git",
        ),
        ("git@git.invalid:a/b", Transport::Ssh, "git@git.invalid:a/b", "git.invalid", "a/b"),
        ("ssh://git@[::1]:22/a", Transport::Ssh, "ssh://git@[::1]:22/a", "[::1]", "a"),
        ("file:///srv/a", Transport::File, "file:///srv/a", "", "srv/a"),
        ("oci://oci.invalid/a/", Transport::Oci, "oci://oci.invalid/a/", "oci.invalid", "a"),
    ] {
        let parsed = RepoUrl::parse(url).unwrap();
        assert_eq!(
            (parsed.transport, &*parsed.address, &*parsed.host, &*parsed.path),
            (transport, address, host, path)
        );
    }
    for url in [
        "",
        "shop",
        "--upload-pack=x",
        "-o@host:a",
        "ftp://host/a",
        "https:///a",
        "https://me:p/w@host/a",
        "https://h/a\nb",
    ] {
        assert!(RepoUrl::parse(url).is_err(), "{url}");
    }
}

#[test]
fn messages_show_no_credentials() {
    for (url, shown) in [
        ("https://me:canary@git.invalid/a", "https://git.invalid/a"),
        ("https://canary@git.invalid/a", "https://git.invalid/a"),
        ("https://me:can/ary@git.invalid/a", "https://git.invalid/a"),
        ("https://charts.invalid/a?signature=canary", "https://charts.invalid/a"),
        ("git@git.invalid:a", "git@git.invalid:a"),
        ("https://git.invalid:8443/@scope/a", "https://git.invalid:8443/@scope/a"),
    ] {
        assert_eq!(without_credentials(url), shown);
    }
}
