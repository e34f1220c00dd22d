//! Seeded, over objects made of the names that the schemas know, valid or not.

use fastrand::Rng;
use serde_json::Map;

use super::*;

const KINDS: [&str; 5] = ["Deployment", "Service", "Secret", "Route", "Unpublished"];

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn anything(rng: &mut Rng, depth: u8) -> Value {
    let names = "metadata spec pod env name value ports port data stringData annotations managedFields fieldsV1 \
        f:spec f:pod f:env k:{} k:[ . backends strategy type limits finalizers";
    let names: Vec<_> = names.split_whitespace().collect();
    match rng.u8(..if depth == 0 { 4 } else { 12 }) {
        0 => Value::Null,
        1 => rng.u8(..3).into(),
        2 => rng.bool().into(),
        3 => pick(rng, &["", "a", "1e99", "Recreate"]).into(),
        4 | 5 => (0..rng.u8(..4)).map(|_| anything(rng, depth - 1)).collect(),
        _ => (0..rng.u8(..9)).map(|_| (pick(rng, &names), anything(rng, depth - 1))).collect(),
    }
}

#[test]
fn whatever_the_input_there_is_a_difference_exactly_when_the_previews_differ() {
    let rule = "{kind: '*', jsonPointers: [/spec/pod/env/0, /data], jqPathExpressions: ['.spec[]?[]?.name'], \
        managedFieldsManagers: [argocd-controller]}";
    let mut rng = Rng::with_seed(1);
    for kind in KINDS {
        let mut case = Case::new(kind, "", "").ruled(rule, &[]);
        for round in 0..300 {
            [case.target, case.live] = [(); 2].map(|()| anything(&mut rng, 4));
            case.target.map_at_mut(&[]).insert("kind".to_owned(), kind.into());
            case.live.set_annotation(LAST_APPLIED, &anything(&mut rng, 3).to_string());
            let entry =
                json!({"manager": "argocd-controller", "operation": "Apply", "fieldsV1": anything(&mut rng, 3)});
            case.live["metadata"]["managedFields"] = json!([anything(&mut rng, 2), entry]);
            case.mode = pick(&mut rng, &[Mode::ClientSide, Mode::ServerSide { migrate_from: Some("a") }]);
            let (apply, answer) = (case.apply(), &anything(&mut rng, 3));
            for strategy in [Strategy::Local, Strategy::DryRun { answer, include_webhooks: false }] {
                let Preview { live, predicted } = apply.preview(strategy);
                assert_eq!(apply.compare(strategy).is_empty(), live == predicted, "{kind} {round}");
            }
            let _ = (apply.write(Ignored::Respect), apply.dry_run(), apply.replacement(Ignored::Respect));
        }
    }
}

fn deployment(rng: &mut Rng) -> Value {
    let variable =
        |rng: &mut Rng| json!({"name": pick(rng, &["A", "B", "C", "D"]), "value": pick(rng, &["", "x", "y"])});
    let env: Vec<_> = (0..rng.u8(..5)).map(|_| variable(rng)).collect();
    let optional = [
        ("env", env.into()),
        ("limits", json!({pick(rng, &["cpu", "memory"]): pick(rng, &["1", "1000m", "0.5"])})),
        ("probes", json!([{"periodSeconds": pick(rng, &[0, 5, 10])}])),
        ("hostPID", pick(rng, &[Some(true), Some(false), None]).into()),
    ];
    let pod: Map<_, _> =
        optional.into_iter().filter(|_| rng.u8(..4) > 0).map(|(name, value)| (name.into(), value)).collect();
    json!({"apiVersion": "v1", "kind": "Deployment", "metadata": {"name": "one"}, "spec": {"pod": pod}})
}

#[test]
fn one_client_side_apply_settles_any_edit() {
    let mut rng = Rng::with_seed(2);
    let mut case = Case::new("Deployment", "", "");
    for round in 0..1000 {
        let [last, target, live] = [(); 3].map(|()| deployment(&mut rng));
        (case.target, case.live) = (target, live);
        case.live.set_annotation(LAST_APPLIED, &last_applied_text(&last));
        let record = case
            .patches(Ignored::Overwrite)
            .first()
            .and_then(|patch| patch.body.annotation(LAST_APPLIED).map(String::from));
        case.live = case.apply().preview(Strategy::Local).predicted;
        case.live.set_annotation(LAST_APPLIED, &record.unwrap_or_else(|| last_applied_text(&last)));
        assert_eq!((case.paths().as_str(), case.patches(Ignored::Overwrite)), ("", Vec::new()), "{round}");
    }
}

#[test]
fn the_deepest_object_and_schema_fit_on_the_stack() {
    let nested = |leaf: u8| (3..yaml::MAX_DEPTH).fold(json!(leaf), |inner, _| json!({"a": inner}));
    let mut case = Case::new("Route", "", "").server_side();
    (case.target["spec"], case.live["spec"]) = (nested(1), nested(2));
    let answer = &case.target.clone();
    for mode in [case.mode, Mode::ClientSide] {
        case.mode = mode;
        assert_eq!(case.apply().compare(Strategy::DryRun { answer, include_webhooks: false }).len(), 1);
        assert_eq!(case.patches(Ignored::Respect).len(), 1);
    }
    let deep = (0..yaml::MAX_DEPTH).fold(json!({}), |inner, _| json!({"items": inner}));
    assert!(Schemas::parse(json!({"components": {"schemas": {"Deep": deep}}}).to_string().as_bytes()).is_ok());
}
