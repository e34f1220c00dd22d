use trueup_model::{AppSpec, ClusterEntry, settings::GlobalProject};
use trueup_object::ObjectKey;

use super::*;

fn spec(url: &str) -> AppSpec {
    typed(json!({"project": "team", "source": {"repoURL": url, "path": "app"}, "destination": {"name": "in-cluster"}}))
}

fn open(more: Value) -> ProjectRules {
    rules(with(json!({"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]}), more))
}

#[test]
fn a_source_is_matched_by_path_segment_on_the_normalised_url() {
    let cases: [(&[&str], _, _); 14] = [
        (&["*"], "https://git.invalid/team/web", true),
        (&["https://git.invalid/team/*"], "https://git.invalid/team/web.git", true),
        (&["https://git.invalid/team/*"], "https://git.invalid/team/sub/web.git", false),
        (&["https://git.invalid/team/**"], "https://git.invalid/team/sub/web.git", true),
        (&["https://git.invalid/Team/Web.git"], " https://git.invalid/team/web", true),
        (&["https://git.invalid/team/web"], "https://git.invalid/team/web-admin", false),
        (&["*", "!https://git.invalid/team/web"], "https://git.invalid/Team/WEB.git", false),
        (&["https://git.invalid/team/*", "!https://git.invalid/team/web"], "https://git.invalid/other/db", true),
        (&[], "https://git.invalid/team/web", false),
        (&["git@git.invalid:team/*"], "ssh://git@git.invalid/team/web.git", true),
        (&["*", "!ssh://git@git.invalid/team/web"], "git@git.invalid:team/web.git", false),
        (&["https://git.invalid/{a,b}/*"], "https://git.invalid/b/web", true),
        (&["*", "!https://git.invalid/[team"], "https://git.invalid/other", false),
        (&["!*"], "https://git.invalid/other", false),
    ];
    for (patterns, url, permitted) in cases {
        assert_eq!(rules(json!({"sourceRepos": patterns})).check_source(url).is_ok(), permitted, "{patterns:?} {url}");
    }
}

#[test]
fn a_refusal_does_not_repeat_the_password_in_a_url() {
    let refusal = rules(json!({})).check_source("https://ana:s3/cr@t@git.invalid/web").unwrap_err();
    assert!(refusal.to_string().starts_with("application repo https://git.invalid/web is not permitted"));
}

#[test]
fn a_destination_needs_a_rule_that_allows_it_and_none_that_vetoes_it() {
    let (server, all) = (IN_CLUSTER.server, json!({"server": "*", "namespace": "*"}));
    let cases = [
        (json!([{"server": server, "namespace": "prod-*"}]), true),
        (json!([{"server": server, "namespace": "dev-*"}]), false),
        (json!([{"name": "in-*", "namespace": "*"}]), true),
        (json!([{"name": "edge-*", "namespace": "*"}]), false),
        (json!([{"server": server}]), false),
        (json!([]), false),
        (json!([all, {"server": "*", "namespace": "!*-shop"}]), false),
        (json!([all, {"name": "*", "namespace": "!*-shop"}]), false),
        (json!([all, {"server": "https://other", "namespace": "!*-shop"}]), true),
        (json!([{"server": "*", "namespace": "!*-system"}]), true),
        (json!([all, {"server": format!("!{server}"), "namespace": "*"}]), false),
        (json!([all, {"server": format!("!{server}"), "namespace": "dev"}]), true),
        (json!([all, {"name": "!in-cluster", "namespace": "dev"}]), false),
    ];
    for (destinations, permitted) in cases {
        let refusals = open(json!({"destinations": destinations})).check_app(&APP, &spec("url"), "argocd");
        assert_eq!(refusals.is_empty(), permitted, "{destinations}");
    }
}

#[test]
fn kinds_must_pass_both_lists() {
    let role = ObjectKey::new("rbac.authorization.k8s.io", "ClusterRole", "", "shop-view");
    let service = ObjectKey::new("", "Service", "prod-shop", "api");
    let (all, roles) = (json!([{"group": "*", "kind": "*"}]), json!({"group": "rbac.*", "kind": "ClusterRole"}));
    let core = |kind| json!([{"group": "", "kind": kind}]);
    let named = |name| json!([with(roles.clone(), json!({"name": name}))]);
    let cases = [
        (&role, json!({}), Some("clusterResourceWhitelist")),
        (&role, json!({"clusterResourceWhitelist": named("shop-v*")}), None),
        (&role, json!({"clusterResourceWhitelist": named("shop-e*")}), Some("clusterResourceWhitelist")),
        (&role, json!({"clusterResourceWhitelist": all, "clusterResourceBlacklist": [roles]}), Some("Blacklist")),
        (&role, json!({"clusterResourceWhitelist": all, "clusterResourceBlacklist": named("system:*")}), None),
        (&service, json!({}), None),
        (&service, json!({"namespaceResourceWhitelist": []}), Some("namespaceResourceWhitelist")),
        (&service, json!({"namespaceResourceWhitelist": core("ConfigMap")}), Some("namespaceResourceWhitelist")),
        (
            &service,
            json!({"namespaceResourceWhitelist": core("*"), "namespaceResourceBlacklist": core("Service")}),
            Some("Blacklist"),
        ),
        (&service, json!({"namespaceResourceBlacklist": [{"group": "apps", "kind": "*"}]}), None),
        (&service, json!({"destinations": [{"server": "*", "namespace": "dev"}]}), Some("namespace prod-shop")),
    ];
    for (key, lists, named) in cases {
        let refusal = open(lists.clone()).check_resource(key, IN_CLUSTER).err().map(|refusal| refusal.to_string());
        assert_eq!(refusal.map(|text| text.contains(named.unwrap())), named.map(|_| true), "{lists}");
    }
}

#[test]
fn an_app_elsewhere_needs_the_projects_consent() {
    let rules = open(json!({"sourceNamespaces": ["team-*", "/^guest-[0-9]{1,2}$/", "/(/"]}));
    for (namespace, permitted) in [("argocd", true), ("team-a", true), ("guest-12", true), ("guest-123", false)] {
        assert_eq!(rules.check_app(&Placement { namespace, ..APP }, &spec("url"), "argocd").is_empty(), permitted);
    }
    assert!(matches!(rules.warnings(), [only] if only.starts_with("project team: sourceNamespaces:")));
}

#[test]
fn a_global_project_adds_its_lists_to_the_projects_that_it_selects() {
    let setting =
        |name: &str, selector| GlobalProject { project_name: name.to_owned(), label_selector: typed(selector) };
    let settings = [
        setting("baseline", json!({"matchLabels": {"tier": "tenant"}})),
        setting("other", json!({"matchExpressions": [{"key": "tier", "operator": "DoesNotExist"}]})),
        setting("team", json!({})),
    ];
    let member = project(json!({}));
    assert_eq!(global_project_names(&member, &settings), Ok(vec!["baseline"]));
    let broken = [setting("x", json!({"matchExpressions": [{"key": "tier", "operator": "Is"}]}))];
    assert!(global_project_names(&member, &broken).unwrap_err().contains("\"Is\""));

    let baseline = project(json!({
        "sourceRepos": ["*"],
        "destinations": [{"server": "*", "namespace": "*"}],
        "namespaceResourceWhitelist": [],
        "namespaceResourceBlacklist": [{"group": "", "kind": "Service"}],
        "syncWindows": [{"kind": "deny", "schedule": "* * * * *", "duration": "1h", "applications": ["*"]}],
    }));
    let rules = ProjectRules::new(&member, &Additions { globals: vec![&baseline], ..Additions::default() });
    assert_eq!(rules.check_app(&APP, &spec("url"), "argocd"), []);
    let permits = |kind| rules.check_resource(&ObjectKey::new("", kind, "prod", "a"), IN_CLUSTER).is_ok();
    assert_eq!(["ConfigMap", "Service"].map(permits), [true, false]);
    assert!(rules.windows(&APP, Trigger::default(), jiff::Timestamp::UNIX_EPOCH).blocked.is_some());
}

#[test]
fn scoped_repositories_and_clusters_are_permitted_and_may_be_the_only_ones() {
    let mut edge = ClusterEntry::default();
    (edge.server, edge.namespaces) = ("https://edge".to_owned(), vec!["prod-shop".to_owned()]);
    let additions =
        Additions { repositories: vec!["https://git.invalid/a.git"], clusters: vec![&edge], globals: vec![] };
    let on_edge = Placement { cluster: Cluster { name: "edge", server: "https://edge" }, ..APP };
    let permits = |project: &Project, app: &Placement<'_>| {
        ProjectRules::new(project, &additions).check_app(app, &spec("https://git.invalid/a"), "argocd").is_empty()
    };
    assert!(permits(&project(json!({})), &on_edge));
    assert!(!permits(&project(json!({})), &Placement { destination_namespace: "other", ..on_edge }));
    let fenced =
        project(json!({"destinations": [{"server": "*", "namespace": "*"}], "permitOnlyProjectScopedClusters": true}));
    assert_eq!([&on_edge, &APP].map(|app| permits(&fenced, app)), [true, false]);
}

#[test]
fn the_first_account_that_matches_is_impersonated() {
    let cases: [(&[(&str, &str)], _); 6] = [
        (&[("dev", "wrong"), ("prod-*", "deployer"), ("*", "late")], Ok("system:serviceaccount:prod-shop:deployer")),
        (&[("*", "tools:deployer")], Ok("system:serviceaccount:tools:deployer")),
        (&[("dev", "deployer")], Err("no matching service account")),
        (&[("*", " ")], Err("not the name")),
        (&[("*", "a*")], Err("not the name")),
        (&[("[prod", "narrow"), ("*", "admin")], Err("not a valid glob")),
    ];
    for (accounts, expected) in cases {
        let entry =
            |(namespace, name): &(_, _)| json!({"server": "*", "namespace": namespace, "defaultServiceAccount": name});
        let found = rules(json!({"destinationServiceAccounts": accounts.iter().map(entry).collect::<Vec<_>>()}))
            .service_account(&APP);
        match expected {
            Ok(user) => assert_eq!(found.as_deref(), Ok(user)),
            Err(text) => assert!(found.unwrap_err().to_string().contains(text), "{accounts:?}"),
        }
    }
}

#[test]
fn orphans_leave_out_what_kubernetes_makes_and_what_is_ignored_or_forbidden() {
    let rules = open(json!({
        "orphanedResources": {"ignore": [{"kind": "ConfigMap", "name": "cache-*"}, {"group": "apps"}]},
        "namespaceResourceBlacklist": [{"group": "", "kind": "Secret"}],
    }));
    for (group, kind, name, orphan) in [
        ("", "ConfigMap", "stray", true),
        ("", "ConfigMap", "cache-1", false),
        ("", "ConfigMap", "kube-root-ca.crt", false),
        ("", "ServiceAccount", "default", false),
        ("", "Service", "kubernetes", true),
        ("", "Secret", "stray", false),
        ("apps", "Deployment", "stray", false),
    ] {
        assert_eq!(
            rules.may_be_orphan(&ObjectKey::new(group, kind, "prod", name), IN_CLUSTER),
            orphan,
            "{kind} {name}"
        );
    }
    assert_eq!((rules.monitors_orphans(), rules.orphan_warning(2)), (true, None));
    let warning = open(json!({"orphanedResources": {"warn": true}}));
    assert_eq!(
        [0, 2].map(|count| warning.orphan_warning(count)),
        [None, Some("Application has 2 orphaned resources".into())]
    );
}

#[test]
fn a_problem_in_the_spec_names_its_field() {
    let cases = [
        (json!({}), ""),
        (json!({"source": null}), "spec.source or spec.sources is required"),
        (json!({"source": {"repoURL": "", "path": "."}}), "spec.source.repoURL is required"),
        (json!({"source": {"repoURL": "url", "ref": "values"}}), "spec.source.path or chart is required"),
        (json!({"source": {"repoURL": "url", "chart": "web"}}), "spec.source.targetRevision is required"),
        (
            json!({"sources": [{"repoURL": "url", "ref": "values"}, {"repoURL": "url"}]}),
            "spec.sources[1].path or chart or ref",
        ),
        (json!({"destination": {}}), "spec.destination needs"),
        (json!({"destination": {"name": "a", "server": "b"}}), "spec.destination can't have both"),
    ];
    for (change, expected) in cases {
        let found: Vec<_> =
            validate_spec(&typed(with(json!(spec("url")), change))).iter().map(ToString::to_string).collect();
        assert_eq!(found.len(), usize::from(!expected.is_empty()), "{found:?}");
        assert!(found.concat().starts_with(expected), "{found:?}");
    }
}
