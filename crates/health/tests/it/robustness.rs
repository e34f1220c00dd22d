use serde_json::{Value, json};
use trueup_model::{Health, HealthStatus};

const CODED: &str = "core: Pod
apps: DaemonSet Deployment ReplicaSet StatefulSet
autoscaling: HorizontalPodAutoscaler
batch: CronJob Job
argoproj.io: Rollout
opentelemetry.io: OpenTelemetryCollector
sparkoperator.k8s.io: SparkApplication";

const FIELDS: &str = "conditions type status reason phase state replicas updatedReplicas readyReplicas \
    observedGeneration generation updateStrategy rollingUpdate partition containerStatuses parents environments";

/// An object without spec or status of each kind that a heading in `text` names.
fn bare_objects(text: &str) -> impl Iterator<Item = Value> {
    let headings = text.lines().filter(|line| !line.starts_with([' ', '#'])).filter_map(|line| line.split_once(": "));
    headings.flat_map(|(group, kinds)| {
        let version = if group == "core" { "v1".to_owned() } else { format!("{group}/v1") };
        kinds.split(' ').map(move |kind| json!({"apiVersion": version, "kind": kind, "metadata": {"generation": 1}}))
    })
}

fn tables() -> String {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/rules")).expect("the rules");
    files.flatten().map(|file| std::fs::read_to_string(file.path()).expect("a table")).collect()
}

fn junk(random: &mut fastrand::Rng, depth: u32) -> Value {
    match random.u32(..if depth == 0 { 5 } else { 9 }) {
        0 => Value::Null,
        1 => random.bool().into(),
        2 | 3 => random.choice([i64::MIN, -1, 0, 1, i64::MAX]).into(),
        4 => random.choice(["", "True", "False", "Ready", "Running", "RollingUpdate", "é"]).into(),
        5 => (0..random.u32(..3)).map(|_| junk(random, depth - 1)).collect(),
        _ => {
            let fields: Vec<_> = FIELDS.split_whitespace().filter(|_| random.bool()).collect();
            fields.into_iter().map(|field| (field, junk(random, depth - 1))).collect()
        }
    }
}

#[test]
fn a_new_object_is_never_degraded_and_is_healthy_only_if_it_has_nothing_to_wait_for() {
    let mut healthy = Vec::new();
    for object in bare_objects(&tables()).chain(bare_objects(CODED)) {
        let Health { status, message } = trueup_health::assess(&object, false).unwrap();
        assert!(status == HealthStatus::Healthy || !message.is_empty(), "{object}");
        assert_ne!(status, HealthStatus::Degraded, "{object}");
        if status == HealthStatus::Healthy {
            healthy.push(object["kind"].as_str().unwrap().to_owned());
        }
    }
    healthy.sort();
    assert_eq!(healthy, ["CronJob", "CronWorkflow", "Service"]);
}

#[test]
fn an_object_of_any_shape_gets_a_verdict() {
    let mut random = fastrand::Rng::with_seed(1);
    for (text, rounds) in [(tables().as_str(), 8), (CODED, 200)] {
        for mut object in bare_objects(text) {
            for _ in 0..rounds {
                object["spec"] = junk(&mut random, 2);
                object["status"] = junk(&mut random, 3);
                assert!(trueup_health::assess(&object, false).is_some(), "{object}");
            }
        }
    }
}
