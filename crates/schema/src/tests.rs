use std::collections::HashSet;

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    table::{Body, Kind, Segment, Shape, TABLE},
    *,
};

fn message(name: &str) -> Message {
    Message::named(name).unwrap()
}

fn all_messages() -> impl Iterator<Item = Message> {
    (0..TABLE.messages.len()).map(Message)
}

/// A value with every field set. Strings that the model reads as enums get one of their values.
fn filled(message: Message, random: &mut fastrand::Rng) -> Value {
    let mut object = json!({});
    for field in message.fields() {
        let mut element = || match (field.kind, message.name(), field.name) {
            (_, "OperationState", "phase") | (_, "ResourceResult", "hookPhase") => json!("Running"),
            (_, "ResourceResult", "hookType" | "syncPhase") => json!("PreSync"),
            (_, "SyncStatus" | "ResourceStatus" | "ResourceResult", "status") => json!("Synced"),
            (_, "HealthStatus" | "AppHealthStatus", "status") => json!("Healthy"),
            (_, "ApplicationSetSyncPolicy", "applicationsSync") => json!("create-only"),
            (Kind::String, ..) => json!(format!("é\"{}", random.u32(..))),
            (Kind::Bytes, ..) => json!("AP8="),
            (Kind::Bool, ..) => json!(true),
            (Kind::Int32, ..) => json!(random.i32(..-1)),
            (Kind::Int64, ..) => json!(random.i64(1..i64::from(i32::MAX))),
            (Kind::Time, ..) => json!("2026-03-04T05:06:07Z"),
            (Kind::MicroTime, ..) => json!("2026-03-04T05:06:07.000008Z"),
            (Kind::IntOrString, ..) => [json!(3), json!("4")][random.usize(..2)].clone(),
            (Kind::Json, ..) => json!({"any": [1.5, null, {"depth": ""}]}),
            (Kind::Message(inner), ..) => filled(inner, random),
            (Kind::Quoted(inner), ..) => json!(filled(inner, random).to_string()),
        };
        object[field.name] = match field.shape {
            // Two at every level would make an ApplicationSet enormous.
            Shape::List if field.name.ends_with("enerators") || field.name == "items" => json!([element()]),
            Shape::One => element(),
            Shape::List => json!([element(), element()]),
            Shape::Map => json!({"a": element(), "": element()}),
        };
    }
    object
}

fn through_protobuf(message: Message, value: &Value) -> Value {
    message.decode(&message.encode(value.to_string().as_bytes()).unwrap()).unwrap().message
}

fn through<T: Serialize + DeserializeOwned>(value: &Value) -> Value {
    serde_json::to_value(serde_json::from_value::<T>(value.clone()).unwrap()).unwrap()
}

/// The paths at which two values differ.
fn differences(path: &str, left: &Value, right: &Value) -> Vec<String> {
    match (left, right) {
        (Value::Object(a), Value::Object(b)) => {
            let keys: std::collections::BTreeSet<_> = a.keys().chain(b.keys()).collect();
            keys.into_iter().flat_map(|key| differences(&format!("{path}.{key}"), &left[key], &right[key])).collect()
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            a.iter().zip(b).flat_map(|(a, b)| differences(path, a, b)).collect()
        }
        _ if left == right => Vec::new(),
        _ => vec![path.to_owned()],
    }
}

#[test]
fn every_message_with_every_field_set_comes_back_unchanged() {
    let mut random = fastrand::Rng::with_seed(1);
    for message in all_messages() {
        let value = filled(message, &mut random);
        assert_eq!(differences(message.name(), &value, &through_protobuf(message, &value)), [""; 0]);
        assert_eq!(differences(message.name(), &value, &message.conform(value.clone()).unwrap().message), [""; 0]);
    }
}

#[test]
fn the_models_types_lose_no_field() {
    use trueup_model::{AppSpec, Operation, ProjectSpec, ProjectStatus, Status, appset};
    type Through = fn(&Value) -> Value;
    let types: [(&str, Through); 7] = [
        ("ApplicationSpec", through::<AppSpec>),
        ("Operation", through::<Operation>),
        ("ApplicationStatus", through::<Status>),
        ("ApplicationSetSpec", through::<appset::SetSpec>),
        ("ApplicationSetStatus", through::<appset::SetStatus>),
        ("AppProjectSpec", through::<ProjectSpec>),
        ("AppProjectStatus", through::<ProjectStatus>),
    ];
    let mut lost = Vec::new();
    for (name, through) in types {
        let value = filled(message(name), &mut fastrand::Rng::with_seed(2));
        lost.extend(differences(name, &value, &through(&value)));
    }
    lost.dedup();
    assert_eq!(lost, [""; 0]);
}

#[test]
fn names_and_numbers_are_unique_and_routes_name_real_fields() {
    for message in all_messages() {
        let fields = message.fields();
        let names: HashSet<_> = fields.iter().map(|field| field.name).collect();
        let numbers: HashSet<_> = fields.iter().map(|field| (&field.wrappers, field.number)).collect();
        assert_eq!((names.len(), numbers.len()), (fields.len(), fields.len()), "{}", message.name());
    }
    for method in methods() {
        for declared in &method.routes {
            let path = declared.segments.iter().map(|segment| match segment {
                Segment::Literal(text) => format!("/{text}"),
                _ => "/7".to_owned(),
            });
            let matched = route(declared.verb, &path.collect::<String>()).unwrap();
            assert_eq!(matched.method.name, method.name);
            let request = matched.request("", b"").unwrap().message;
            for segment in &declared.segments {
                if let Segment::Field(name) | Segment::Rest(name) = segment {
                    assert!(request.pointer(&format!("/{}", name.replace('.', "/"))).is_some(), "{}", method.name);
                }
            }
            if let Body::Field(name) = declared.body {
                assert!(method.request.field(name).is_some(), "{}", method.name);
            }
        }
    }
}

#[test]
fn empty_values_are_dropped_unless_their_presence_means_something() {
    let spec = message("ApplicationSpec");
    let plugin =
        json!({"parameters": [{"name": "a", "array": []}, {"name": "b", "map": {}}, {"name": "c", "string": ""}]});
    let sent = json!({
        "source": {"path": "", "plugin": plugin, "directory": {"recurse": false, "jsonnet": {}}},
        "syncPolicy": {"automated": {"enabled": false}, "syncOptions": []},
        "revisionHistoryLimit": 0,
        "info": null,
    });
    let kept = json!({
        "source": {"repoURL": "", "plugin": plugin, "directory": {}},
        "syncPolicy": {"automated": {"enabled": false}},
        "revisionHistoryLimit": 0,
        "destination": {},
        "project": "",
    });
    assert_eq!(through_protobuf(spec, &sent), kept);
    assert_eq!(spec.conform(sent).unwrap().message, kept);
}

#[test]
fn known_bytes_are_read_and_written() {
    let entry = message("LogEntry").encode(br#"{"content": "a", "podName": null, "novelty": {}}"#).unwrap();
    assert_eq!(entry, b"\x0a\x01a\x12\x00\x18\x00\x22\x00\x2a\x00");
    let positions = |bytes| message("ApplicationManifestQuery").decode(bytes).unwrap().message;
    assert_eq!(positions(b"\x2a\x02\x01\x02"), json!({"sourcePositions": [1, 2]}));
    assert_eq!(positions(b"\x28\x01\x28\x02\xfd\x01\0\0\0\0"), json!({"sourcePositions": [1, 2]}));
}

#[test]
fn a_url_and_a_body_make_one_request() {
    let cases = [
        ("GET", "applications?projects=a&projects=b&name=&nonsense=1", "", json!({"projects": ["a", "b"]})),
        ("GET", "clusters/https%3A%2F%2Fa%2Bb?id.type=url", "", json!({"id": {"type": "url", "value": "https://a+b"}})),
        (
            "POST",
            "applications/a/sync?prune=true",
            r#"{"NAME": "b", "dryrun": true}"#,
            json!({"name": "a", "dryRun": true}),
        ),
        ("POST", "applications/a/sync", "", json!({"name": "a"})),
        (
            "POST",
            "applications/a/resource/actions?kind=K",
            r#""go""#,
            json!({"name": "a", "kind": "K", "action": "go"}),
        ),
        ("PUT", "repocreds/u", r#"{"url": "v"}"#, json!({"creds": {"url": "u"}})),
        ("GET", "applications/a/logs?sinceTime.seconds=60&follow=1", "", {
            json!({"name": "a", "sinceTime": "1970-01-01T00:01:00Z", "follow": true})
        }),
        ("GET", "account/can-i/logs/get/a/b", "", json!({"resource": "logs", "action": "get", "subresource": "a/b"})),
    ];
    for (verb, url, body, expected) in cases {
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let request = route(verb, &format!("/api/v1/{path}")).unwrap().request(query, body.as_bytes());
        assert_eq!(request.unwrap().message, expected, "{url}");
    }
    assert_eq!(route("GET", "/api/v1/nothing").err(), Some(Unrouted::NoSuchPath));
    assert_eq!(route("PUT", "/api/v1/settings").err(), Some(Unrouted::WrongVerb(vec!["GET"])));
}

#[test]
fn a_refusal_names_the_field_and_not_the_value() {
    let create = route("POST", "/api/v1/projects").unwrap();
    let refusal = |body: &str| create.request("", body.as_bytes()).unwrap_err().to_string();
    let wrong = r#"{"project": {"spec": {"roles": [{"jwtTokens": [{"iat": "hush"}]}]}}}"#;
    assert_eq!(refusal(wrong), "project.spec.roles.0.jwtTokens.0.iat: expected a 64-bit integer");
    assert_eq!(refusal("[]"), "expected an object");
    assert!(refusal(&"[".repeat(1000)).contains("recursion limit"));
    assert_eq!(refusal(&"{".repeat(MAX_OBJECTS + 1)), "more than 100000 objects");
    let wide = message("RepositoryList").decode(&b"\x12\x00".repeat(MAX_OBJECTS));
    assert_eq!(wide.unwrap_err().to_string(), "items: more than 100000 objects");

    let request = create.request("", br#"{"project": {"kind": "AppProject", "spec": {"sorceRepos": []}}}"#).unwrap();
    assert_eq!(request.unknown_fields, ["AppProjectSpec.sorceRepos"]);
}

#[test]
fn damaged_protobuf_is_refused_or_read_as_something_canonical() {
    let (mut random, mut refused) = (fastrand::Rng::with_seed(3), 0);
    let source = message("ApplicationSource");
    let intact = source.encode(filled(source, &mut random).to_string().as_bytes()).unwrap();
    for _ in 0..200 {
        let mut damaged = intact.clone();
        damaged[random.usize(..intact.len())] = random.u8(..);
        match source.decode(&damaged) {
            Ok(read) => assert_eq!(through_protobuf(source, &read.message), read.message),
            Err(_) => refused += 1,
        }
    }
    assert!((1..200).contains(&refused));
}

#[test]
fn the_description_holds_what_is_served_and_all_that_it_refers_to() {
    let description = describe("1", "", |method| method.name.starts_with("project.").then_some(Access::Token));
    let paths = description["paths"].as_object().unwrap();
    assert!(paths.keys().all(|path| path.starts_with("/api/v1/projects")));
    assert_eq!(paths["/api/v1/projects/{name}"]["put"]["parameters"][0]["name"], "name");
    assert!(describe("1", "", |_| Some(Access::Token))["paths"]["/api/v1/clusters/{id_value}"].is_object());
    for reference in description.to_string().split("#/components/schemas/").skip(1) {
        let name = reference.split('"').next().unwrap();
        assert!(description["components"]["schemas"][name].is_object(), "{name}");
    }
}
