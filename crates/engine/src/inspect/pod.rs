//! A Pod's state in the words of `kubectl get pods`.

use std::collections::BTreeSet;

use serde_json::Value;
use trueup_object::ObjectExt;

pub(super) fn images(pod: &Value) -> BTreeSet<&str> {
    let containers = ["initContainers", "containers"].into_iter().flat_map(|list| pod.list_at(&["spec", list]));
    containers.map(|container| container.text_at(&["image"])).collect()
}

pub(super) fn info(pod: &Value) -> Vec<(&'static str, String)> {
    let is_sidecar = |name: &Value| {
        let mut declared = pod.list_at(&["spec", "initContainers"]).iter();
        declared.any(|container| container["name"] == *name && container["restartPolicy"] == "Always")
    };
    let (initial, main) =
        (pod.list_at(&["status", "initContainerStatuses"]), pod.list_at(&["status", "containerStatuses"]));
    let lasting = || initial.iter().filter(|status| is_sidecar(&status["name"])).chain(main);
    let sidecars = pod.list_at(&["spec", "initContainers"]).iter().filter(|container| is_sidecar(&container["name"]));
    let total = pod.list_at(&["spec", "containers"]).len() + sidecars.count();
    let ready = lasting().filter(|status| status["ready"] == true).count();
    let restarts = lasting().filter_map(|status| status["restartCount"].as_u64()).fold(0, u64::saturating_add);
    let is_through = |status: &Value| {
        status["state"]["terminated"]["exitCode"] == 0 || (is_sidecar(&status["name"]) && status["started"] == true)
    };
    let initialising = initial.iter().enumerate().find(|(_, status)| !is_through(status)).map(|(place, status)| {
        let trouble = trouble(status).filter(|reason| reason != "PodInitializing");
        format!("Init:{}", trouble.unwrap_or_else(|| format!("{place}/{}", initial.len())))
    });
    let info = [
        ("Status Reason", reason(pod, initialising, main)),
        ("Node", pod.text_at(&["spec", "nodeName"]).to_owned()),
        ("Containers", format!("{ready}/{total}")),
        ("Restart Count", if restarts > 0 { restarts.to_string() } else { String::new() }),
    ];
    info.into_iter().filter(|(_, value)| !value.is_empty()).collect()
}

fn reason(pod: &Value, initialising: Option<String>, containers: &[Value]) -> String {
    let phase = pod.text_at(&["status", "phase"]);
    if pod["metadata"]["deletionTimestamp"].is_string() && !matches!(phase, "Succeeded" | "Failed") {
        return "Terminating".to_owned();
    }
    let any_runs = containers.iter().any(|status| status["state"]["running"].is_object());
    let of_container = containers.iter().filter_map(trouble).find(|reason| !any_runs || reason != "Completed");
    initialising.or(of_container).unwrap_or_else(|| pod["status"]["reason"].as_str().unwrap_or(phase).to_owned())
}

/// Why a container is not running.
fn trouble(status: &Value) -> Option<String> {
    let (waiting, ended) = (&status["state"]["waiting"], &status["state"]["terminated"]);
    let named = waiting["reason"].as_str().or(ended["reason"].as_str()).map(str::to_owned);
    let signal = || ended["signal"].as_i64().filter(|signal| *signal != 0).map(|signal| format!("Signal:{signal}"));
    named.or_else(signal).or_else(|| Some(format!("ExitCode:{}", ended["exitCode"].as_i64()?)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_pod_is_summed_up_by_the_first_thing_that_holds_it_back() {
        let running = json!({"ready": true, "restartCount": 2, "state": {"running": {}}});
        let waiting = |reason| json!({"state": {"waiting": {"reason": reason}}});
        let ended = |how| json!({"state": {"terminated": how}});
        let done = ended(json!({"exitCode": 0, "reason": "Completed"}));
        for (initial, main, expected) in [
            (json!([done]), json!([running, done]), "Running 1/2 2"),
            (json!([]), json!([running, waiting("CrashLoopBackOff")]), "CrashLoopBackOff 1/2 2"),
            (json!([]), json!([done, done]), "Completed 0/2"),
            (json!([]), json!([ended(json!({"exitCode": 137, "signal": 9}))]), "Signal:9 0/2"),
            (json!([done, waiting("PodInitializing")]), json!([waiting("PodInitializing")]), "Init:1/2 0/2"),
            (json!([ended(json!({"exitCode": 3}))]), json!([]), "Init:ExitCode:3 0/2"),
        ] {
            let status = json!({"phase": "Running", "initContainerStatuses": initial, "containerStatuses": main});
            let info = super::info(&json!({"spec": {"containers": [{}, {}]}, "status": status}));
            assert_eq!(info.into_iter().map(|(_, value)| value).collect::<Vec<_>>().join(" "), expected);
        }
    }
}
