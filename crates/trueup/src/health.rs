//! `trueup health`: judges the objects in a file as the controller would, with no cluster.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use serde::Serialize;
use serde_json::Value;
use trueup_model::settings::SettingObjects;
use trueup_model::{Health, HealthStatus, Settings, names};
use trueup_object::{ObjectExt, yaml};
use trueup_script::Scripts;

/// A longer cell pushes its own row aside, not all rows.
const WIDEST_COLUMN: usize = 63;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Objects or Lists, as YAML, JSON or JSON lines; `-` is standard input
    file: PathBuf,
    /// A file with the argocd-cm ConfigMap, whose Lua checks come before the built-in ones
    #[arg(long, value_name = "FILE")]
    argocd_cm: Option<PathBuf>,
    #[arg(short, long, value_enum, default_value_t = Output::Table)]
    output: Output,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Table,
    /// One line for each object
    Json,
}

#[derive(Serialize)]
struct Verdict<'a> {
    kind: &'a str,
    name: &'a str,
    #[serde(skip)]
    namespace: &'a str,
    /// Empty for an object that has no health.
    status: String,
    message: String,
}

pub(crate) async fn run(options: Options) -> anyhow::Result<()> {
    let settings = options.argocd_cm.as_deref().map(read_settings).transpose()?.unwrap_or_default();
    let objects = read_objects(&options.file)?;
    let scripts = crate::worker::scripts()?;
    let mut verdicts = Vec::with_capacity(objects.len());
    for object in &objects {
        verdicts.push(judge(object, &settings, &scripts).await?);
    }
    let text = match options.output {
        Output::Table => table(&verdicts),
        Output::Json => {
            verdicts.iter().map(|verdict| Ok(serde_json::to_string(verdict)? + "\n")).collect::<io::Result<_>>()?
        }
    };
    crate::stdout::print(&text).context("cannot write the result")
}

async fn judge<'a>(object: &'a Value, settings: &Settings, scripts: &Scripts) -> anyhow::Result<Verdict<'a>> {
    let kind = object.group_kind();
    let mut problems = settings.customizations.covering(&kind).flat_map(|entry| &entry.problems);
    // The other keys that can be unreadable hold no health checks.
    if let Some(problem) = problems.find(|problem| problem.key == "resource.customizations") {
        bail!("{problem}");
    }
    let health = match scripts.health(object, settings).await {
        Ok(health) => health,
        Err(error) if error.may_pass() => bail!("{}: its Lua check {error}", object.key()),
        Err(error) => Some(Health::new(HealthStatus::Unknown, format!("The Lua check {error}"))),
    };
    let (status, message) = health.map(|health| (format!("{:?}", health.status), health.message)).unwrap_or_default();
    Ok(Verdict { kind: object.kind(), name: object.name(), namespace: object.namespace(), status, message })
}

/// The ConfigMap named argocd-cm, or the file's only one, whatever its name.
pub(crate) fn read_settings(file: &Path) -> anyhow::Result<Settings> {
    let mut maps = read_objects(file)?;
    maps.retain(|object| object.kind() == "ConfigMap");
    let map = match maps.as_slice() {
        [only] => Some(only),
        several => several.iter().find(|map| map.name() == names::SETTINGS_CONFIG_MAP),
    };
    let map = map.with_context(|| format!("{}: there is no ConfigMap named argocd-cm", file.display()))?;
    let mut objects = SettingObjects::default();
    for (key, value) in map["data"].as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        let text = value
            .as_str()
            .with_context(|| format!("{}: the value of {key} must be a quoted string", file.display()))?;
        objects.cm.insert(key.clone(), text.to_owned());
    }
    let settings = Settings::read(&objects);
    for problem in &settings.problems {
        eprintln!("trueup: warning: {problem}");
    }
    Ok(settings)
}

pub(crate) fn read_objects(file: &Path) -> anyhow::Result<Vec<Value>> {
    let (name, bytes) = if file == Path::new("-") {
        let mut bytes = Vec::new();
        ("standard input".into(), io::stdin().read_to_end(&mut bytes).map(|_| bytes))
    } else {
        (file.to_string_lossy(), std::fs::read(file))
    };
    let bytes = bytes.with_context(|| format!("cannot read {name}"))?;
    let documents = yaml::read(&bytes).with_context(|| name.to_string())?;
    ensure!(!documents.is_empty(), "{name} holds no object");
    let mut objects = Vec::new();
    for document in documents {
        flatten(document.value, &mut objects).with_context(|| format!("{name}: line {}", document.line))?;
    }
    Ok(objects)
}

fn flatten(mut value: Value, objects: &mut Vec<Value>) -> anyhow::Result<()> {
    if let Value::Array(items) = value {
        return items.into_iter().try_for_each(|item| flatten(item, objects));
    }
    ensure!(!value.kind().is_empty() && !value.api_version().is_empty(), "an object needs apiVersion and kind");
    let Some(item_kind) = value.kind().strip_suffix("List").filter(|_| value.get("items").is_some()) else {
        objects.push(value);
        return Ok(());
    };
    // The API server leaves these out of the items of a list such as PodList.
    let inherited = [("apiVersion", Value::from(value.api_version())), ("kind", item_kind.into())];
    for mut item in value["items"].as_array_mut().map(std::mem::take).unwrap_or_default() {
        if let Value::Object(fields) = &mut item
            && !fields.contains_key("kind")
        {
            fields.extend(inherited.clone().map(|(name, value)| (name.to_owned(), value)));
        }
        flatten(item, objects)?;
    }
    Ok(())
}

fn table(verdicts: &[Verdict<'_>]) -> String {
    let cells = verdicts.iter().map(|verdict| {
        let status = if verdict.status.is_empty() { "-" } else { &verdict.status };
        [verdict.kind, verdict.namespace, verdict.name, status, &verdict.message]
    });
    let rows: Vec<_> = [["KIND", "NAMESPACE", "NAME", "HEALTH", "MESSAGE"]].into_iter().chain(cells).collect();
    let [kinds, namespaces, names, statuses] = [0, 1, 2, 3]
        .map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default().min(WIDEST_COLUMN));
    let line = |[kind, namespace, name, status, message]: &[&str; 5]| {
        let line = format!("{kind:kinds$}  {namespace:namespaces$}  {name:names$}  {status:statuses$}  {message}");
        line.replace(char::is_control, " ").trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
