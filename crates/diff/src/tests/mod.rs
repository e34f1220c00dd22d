//! Scenarios as data. The black-box suite checks the same predictions against a real API server.

mod causes;
mod client_side;
mod ignoring;
mod properties;
mod server_side;

use serde_json::{Value, json};
use trueup_model::settings::SettingObjects;
use trueup_model::{IgnoreDifferences, Settings};
use trueup_object::{LAST_APPLIED, ObjectExt, PatchType, yaml};

use crate::documents::last_applied_text;
use crate::*;

fn parse(text: &str) -> Value {
    yaml::documents(text).next().unwrap().unwrap().value
}

fn schema(kind: &str) -> Schema {
    let documents = include_str!("schemas.yaml").split("\n---\n");
    let mut schemas = documents.map(|text| Schemas::parse(parse(text).to_string().as_bytes()).unwrap());
    schemas.find_map(|schemas| schemas.kind(kind)).unwrap_or_else(Schema::unknown)
}

fn object(kind: &str, fields: &str) -> Value {
    let group = match kind {
        "ClusterRole" | "RoleBinding" => "rbac.authorization.k8s.io/",
        _ => "",
    };
    let mut object = parse(&format!("{{apiVersion: {group}v1, kind: {kind}, {fields}}}"));
    object["metadata"]["name"] = "one".into();
    object
}

fn settings(cm: &[(&str, &str)]) -> Settings {
    let cm = cm.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
    Settings::read(&SettingObjects { cm, ..SettingObjects::default() })
}

struct Case {
    target: Value,
    live: Value,
    schema: Schema,
    rules: Rules,
    selected: Selected,
    mode: Mode<'static>,
    autoscaled: bool,
}

impl Case {
    fn new(kind: &str, target: &str, live: &str) -> Self {
        let (target, mut live) = (object(kind, target), object(kind, live));
        live["metadata"]["resourceVersion"] = "7".into();
        let rules = Rules::select(&target.key(), &[], &Settings::default());
        let (selected, mode) = (Selected::default(), Mode::ClientSide);
        Self { target, live, schema: schema(kind), rules, selected, mode, autoscaled: false }
    }

    fn last_applied(mut self, fields: &str) -> Self {
        self.live.set_annotation(LAST_APPLIED, &last_applied_text(&object(self.target.kind(), fields)));
        self
    }

    fn owned(mut self, manager: &str, operation: &str, fields: &str) -> Self {
        let mut managers = self.live.list_at(&["metadata", "managedFields"]).to_vec();
        managers.push(json!({"manager": manager, "operation": operation, "fieldsV1": parse(fields)}));
        self.live["metadata"]["managedFields"] = managers.into();
        self
    }

    fn server_side(self) -> Self {
        Self { mode: Mode::ServerSide { migrate_from: Some(KUBECTL_MANAGER) }, ..self }
    }

    fn ruled(self, app_rule: &str, cm: &[(&str, &str)]) -> Self {
        let rules: Vec<IgnoreDifferences> = serde_json::from_value(parse(&format!("[{app_rule}]"))).unwrap();
        Self { rules: Rules::select(&self.target.key(), &rules, &settings(cm)), ..self }
    }

    fn apply(&self) -> Apply<'_> {
        let Self { target, live, schema, rules, selected, mode, autoscaled } = self;
        Apply { target, live, schema, rules, selected, mode: *mode, autoscaled: *autoscaled }
    }

    fn paths_by(&self, strategy: Strategy) -> String {
        self.apply().compare(strategy).into_iter().map(|difference| difference.path).collect::<Vec<_>>().join(" ")
    }

    fn paths(&self) -> String {
        self.paths_by(Strategy::Local)
    }

    fn patches(&self, ignored: Ignored) -> Vec<Patch> {
        match self.apply().write(ignored) {
            Write::Patches(patches) => patches,
            Write::Recreate(_) => panic!("the object is recreated"),
        }
    }
}
