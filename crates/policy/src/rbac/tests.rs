use std::sync::Arc;

use trueup_model::Project;

use super::*;

/// Policy, request of `ada`, and Argo CD's answer.
const DECISIONS: &[(&str, &str, bool)] = &[
    ("p, ada, applications, get, shop/*, allow", "applications get shop/web", true),
    ("p, ada, applications, get, shop/*, allow", "applications get shopping/web", false),
    ("p, ada, applications, get, shop/*, allow", "applications get shop/team/web", true),
    ("p, ada, *, *, *, allow\np, ada, applications, delete, */*-prod, deny", "applications delete a/b-prod", false),
    ("p,ada,clusters,get,edge-?,allow", "clusters get edge-1", true),
    ("p, ada, projects, get, \"{shop,bank}\", allow", "projects get bank", true),
    ("p, ada, projects, get, \"a\"\"b\", allow", "projects get a\"b", true),
    ("p, ada , projects, get, *, allow", "projects get shop", false),
    ("p, ada, projects, get, *, Allow", "projects get shop", false),
    ("p, ada, projects, get, [a-, allow", "projects get a", false),
    ("p, ad*, projects, get, *, allow", "projects get shop", false),
    ("# p, ada, projects, get, *, allow", "projects get shop", false),
    ("g, ada, a\r\ng, a, b\r\ng, b, a\r\np, b, projects, get, *, allow\r\n", "projects get shop", true),
    ("p, ada, applications, update, */*, allow", "applications update//ConfigMap/shop/flags shop/web", false),
    ("p, ada, applications, delete/*/Pod/*, */*, allow", "applications delete//Pod/shop/web-1 shop/web", true),
    ("p, ada, applications, delete/*/Pod/*, */*, allow", "applications delete shop/web", false),
    ("g, ada, role:readonly", "logs get shop/web", true),
    ("g, ada, role:readonly", "exec create shop/web", false),
    ("g, ada, role:admin", "applications action/apps/Deployment/restart shop/web", true),
    ("g, ada, role:admin", "extensions invoke metrics", false),
    ("g, ada, role:admin\np, role:readonly, logs, get, bank/*, deny", "logs get bank/ledger", false),
];

fn settings(policy: &str) -> RbacSettings {
    RbacSettings { policies: [("policy.csv".to_owned(), policy.to_owned())].into(), ..RbacSettings::default() }
}

fn global(policy: &str) -> Arc<Rbac> {
    Arc::new(Rbac::new(&settings(policy), []))
}

fn role(name: &str, policies: &[&str], groups: &[&str]) -> ProjectRole {
    let owned = |items: &[&str]| items.iter().map(|item| item.to_string()).collect();
    ProjectRole { name: name.to_owned(), policies: owned(policies), groups: owned(groups), ..ProjectRole::default() }
}

/// `who` is the subject and then the groups, with `+` between them; empty for nobody.
fn can(rbac: &Arc<Rbac>, who: &str, request: &str) -> bool {
    let mut names = who.split('+').map(str::to_owned);
    let identity = Arc::new(Identity { subject: names.next().unwrap(), groups: names.collect() });
    let identity = (!who.is_empty()).then_some(identity);
    let [resource, action, object] = request.split(' ').collect::<Vec<_>>()[..] else { panic!("{request}") };
    let resource = Resource::named(resource).unwrap();
    let answer = rbac.allows(identity.as_deref(), resource, action, object);
    let mut filter = Filter::new(rbac.clone(), identity, resource, action);
    let filtered = ["other/x", "shop/x", "bank/x", object, object].map(|object| filter.allows(object));
    assert_eq!(filtered[3..], [answer; 2], "a filter disagrees on {request}");
    answer
}

#[test]
fn decides_as_argo_cd_does() {
    for (policy, request, expected) in DECISIONS {
        assert_eq!(can(&global(policy), "ada", request), *expected, "{request} under {policy}");
    }
}

#[test]
fn roles_are_followed_ten_deep() {
    let chain: String = (0..12).map(|step| format!("g, r{step}, r{}\n", step + 1)).collect();
    let rbac = global(&format!("{chain}p, r12, projects, get, *, allow"));
    assert_eq!(["r1", "r2"].map(|subject| can(&rbac, subject, "projects get shop")), [false, true]);
}

#[test]
fn regular_expressions_are_not_anchored_and_leave_the_built_in_roles_working() {
    let policy = "p, ada, applications, (get|sync), shop/web-[0-9]+$, allow";
    let rbac = Arc::new(Rbac::new(&RbacSettings { match_mode: MatchMode::Regex, ..settings(policy) }, []));
    assert!(can(&rbac, "ada", "applications sync myshop/web-1"));
    assert!(!can(&rbac, "ada", "applications sync shop/web-x"));
    assert!(can(&rbac, "admin", "applications delete shop/web-x"));
}

#[test]
fn the_default_role_is_everybodys_and_cannot_be_denied() {
    let settings = RbacSettings { default_role: "role:readonly".into(), ..settings("p, ada, *, *, *, deny") };
    let rbac = Arc::new(Rbac::new(&settings, []));
    for who in ["ada", ""] {
        assert!(can(&rbac, who, "applications get shop/web") && !can(&rbac, who, "applications sync shop/web"));
    }
}

#[test]
fn each_group_is_judged_alone_and_only_if_it_is_bound() {
    let rbac = global(
        "p, role:shop, applications, *, shop/*, allow
         p, role:careful, applications, delete, */*, deny
         p, unbound, applications, *, */*, allow
         g, team, role:shop
         g, guests, role:shop
         g, guests, role:careful",
    );
    let answers = ["u+guests", "u+guests+team", "u+unbound"].map(|who| can(&rbac, who, "applications delete shop/web"));
    assert_eq!(answers, [false, true, false]);
}

#[test]
fn a_projects_roles_reach_that_project_alone() {
    let lines = ["p, proj:shop:ci, applications, *, */*, allow", "p, proj:shop:ci, accounts, *, *, allow"];
    let roles = [role("ci", &lines, &["team", "\"CN=ops,DC=corp\""])];
    let policy = "p, proj:shop:ci, applications, delete, */*, deny\np, proj:shop:ci, logs, get, */*, allow";
    let rbac = Arc::new(Rbac::new(&settings(policy), [("shop", &roles[..]), ("bank", &[])]));
    for who in ["proj:shop:ci", "u+team", "u+CN=ops,DC=corp"] {
        for (request, expected) in [
            ("applications sync shop/web", true),
            ("projects get shop", true),
            ("logs get shop/web", true),
            ("applications delete shop/web", false),
            ("applications sync bank/ledger", false),
            ("applications sync gone/ledger", false),
            ("logs get bank/ledger", false),
            ("projects get bank", false),
            ("accounts update shop/admin", false),
        ] {
            assert_eq!(can(&rbac, who, request), expected, "{who}: {request}");
        }
    }
}

#[test]
fn a_bad_line_is_reported_and_never_lets_more_through() {
    for (line, may_delete, may_get) in [
        ("p, ada, applications, delete, */*", false, false),
        ("p ada applications delete */* deny", false, false),
        ("ada, applications, delete, */*, deny", false, false),
        ("p, ada, applications, delete, {a,b}/*, deny", false, false),
        ("p, ada, applications, \"delete, */*, deny", false, false),
        ("g, ada, role:careful, role:other", false, false),
        ("p, ada, applications, delete, shop/[a-, deny", false, true),
        ("p, ada, applications, delete, */*, Deny", false, true),
        ("p, ada, applications, delete, */*, deny # for now", false, true),
        ("p, ada, clusters, *, allow", true, true),
        ("p, ada, clusters, get, *, allow # for now", true, true),
        ("p, ada , clusters, get, *, allow", true, true),
        ("p", true, true),
    ] {
        let rbac = global(&format!("\u{feff}p, ada, applications, *, */*, allow\n{line}"));
        let [problem] = rbac.problems() else { panic!("{line}: {:?}", rbac.problems()) };
        assert!(problem.starts_with(&format!("argocd-rbac-cm: policy.csv: {line:?}")), "{problem}");
        let answers = ["applications delete shop/web", "applications get shop/web", "clusters get edge"];
        assert_eq!(answers.map(|request| can(&rbac, "ada", request)), [may_delete, may_get, false], "{line}");
        assert!(can(&rbac, "admin", "applications delete shop/web"));
    }
}

#[test]
fn a_role_may_speak_only_of_itself_and_its_project() {
    let validate = |roles: &[ProjectRole]| {
        let mut project = Project::default();
        (project.metadata.name, project.spec.roles) = ("shop".to_owned(), roles.to_vec());
        validate_roles(&project)
    };
    for (policy, valid) in [
        ("p, proj:shop:ci, applications, sync, shop/*, allow", true),
        ("p,proj:shop:ci,logs,*,shop/team/web-1,deny", true),
        ("p, proj:shop:ci, applications, action/apps/Deployment/restart, shop/*, allow", true),
        ("p, admin, applications, get, shop/*, deny", false),
        ("p, proj:shop:ci, projects, update, shop/*, allow", false),
        ("p, proj:shop:ci, applications, invoke, shop/*, allow", false),
        ("p, proj:shop:ci, applications, get, */*, allow", false),
        ("p, proj:shop:ci, applications, get, shop/a/b/c, allow", false),
        ("p, proj:shop:ci, applications, action/\ng, shop/*, allow", false),
        ("p, proj:shop:ci, applications, get, shop/*, maybe", false),
        ("g, team, role:admin", false),
    ] {
        assert_eq!(validate(&[role("ci", &[policy], &[])]).is_ok(), valid, "{policy}");
    }
    for (group, valid) in [("org:a team", true), ("\"a,b\"", true), ("a,b", false), ("", false), ("a\nb", false)] {
        assert_eq!(validate(&[role("ci", &[], &[group])]).is_ok(), valid, "{group}");
    }
    assert!(validate(&[role("ci:x", &[], &[])]).is_err() && validate(&[role("", &[], &[])]).is_err());
    assert_eq!(validate(&[role("ci", &[], &[]), role("ci", &[], &[])]).unwrap_err(), "role 'ci' already exists");
}
