//! The addresses at which an object can be visited, for the app's summary.

use serde_json::Value;
use trueup_object::ObjectExt;

const LINK_PREFIX: &str = "link.argocd.argoproj.io/";
const IGNORE_DEFAULT_LINKS: &str = "argocd.argoproj.io/ignore-default-links";

pub(crate) fn of(object: &Value) -> Vec<String> {
    let annotations = object.at(&["metadata", "annotations"]).as_object().into_iter().flatten();
    let declared = annotations.filter(|(name, _)| name.starts_with(LINK_PREFIX)).filter_map(|(_, link)| link.as_str());
    let mut links: Vec<_> = declared.filter(|link| is_web(link)).map(str::to_owned).collect();
    if object.kind() == "Ingress" && object.annotation(IGNORE_DEFAULT_LINKS) != Some("true") {
        links.extend(of_ingress(object));
    }
    links
}

/// A link is `URL` or `title|URL`. Any client may show it, so one that would run as script is left out here.
fn is_web(link: &str) -> bool {
    let url = link.split_once('|').map_or(link, |(_, url)| url);
    url.split_once(':').is_some_and(|(scheme, _)| ["http", "https"].iter().any(|it| it.eq_ignore_ascii_case(scheme)))
}

fn of_ingress(ingress: &Value) -> Vec<String> {
    let address = ingress.list_at(&["status", "loadBalancer", "ingress"]).first().unwrap_or(&Value::Null);
    let mut links = Vec::new();
    for rule in ingress.list_at(&["spec", "rules"]) {
        let Some(host) = [&rule["host"], &address["hostname"], &address["ip"]].into_iter().find_map(Value::as_str)
        else {
            continue;
        };
        let scheme =
            if ingress.list_at(&["spec", "tls"]).iter().any(|tls| secures(tls, host)) { "https" } else { "http" };
        let paths = rule.list_at(&["http", "paths"]).iter().map(|path| path.text_at(&["path"]).trim_end_matches('*'));
        links.extend(paths.map(|path| format!("{scheme}://{host}{path}")));
    }
    links
}

fn secures(tls: &Value, host: &str) -> bool {
    let covers = |name: &str| name.strip_prefix('*').map_or(name == host, |suffix| host.ends_with(suffix));
    let hosts = tls.list_at(&["hosts"]);
    hosts.is_empty() || hosts.iter().filter_map(Value::as_str).any(covers)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn an_ingress_gives_a_link_for_each_path() {
        let rule = |host: &str| json!({"host": host, "http": {"paths": [{"path": "/shop/*"}]}});
        let ingress = json!({
            "kind": "Ingress",
            "metadata": {"annotations": {"link.argocd.argoproj.io/runbook": "https://wiki.invalid"}},
            "spec": {"tls": [{"hosts": ["*.eu.invalid"]}], "rules": [rule("a.eu.invalid"), rule("us.invalid")]},
        });
        assert_eq!(
            super::of(&ingress),
            ["https://wiki.invalid", "https://a.eu.invalid/shop/", "http://us.invalid/shop/"]
        );
    }
}
