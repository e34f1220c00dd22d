//! What the server says about itself. Clients ask before they log in.

use serde::de::IgnoredAny;
use serde_json::{Value, json};
use trueup_login::Caller;
use trueup_model::{
    TrackingMethod,
    settings::{Admission, Customizations, IgnoredFields, IgnoredStatus, OidcSettings},
};

use crate::{ApiError, Call, Calls, OpenCall, Reply};

/// Clients decide by this what they may ask for.
const COMPATIBLE_VERSION: &str = "v3.5.1";

pub(crate) fn register(calls: &mut Calls) {
    calls.open("version.VersionService/Version", version);
    calls.open("cluster.SettingsService/Get", settings);
    calls.unary("cluster.SettingsService/GetPlugins", plugins);
}

fn is_trusted(call: &OpenCall) -> bool {
    call.caller.as_ref().is_some_and(Caller::is_logged_in)
        || call.config().settings.access.admission == Admission::Unchecked
}

async fn version(call: OpenCall, _: IgnoredAny) -> Reply {
    let ours = env!("CARGO_PKG_VERSION");
    let mut version = json!({"Version": format!("{COMPATIBLE_VERSION}+trueup.{ours}")});
    if is_trusted(&call) {
        version["Compiler"] = "rustc".into();
        version["Platform"] = format!("{}/{}", std::env::consts::OS, std::env::consts::ARCH).into();
        version["ExtraBuildInfo"] = format!("trueup {ours}").into();
    }
    Ok(version.into())
}

async fn settings(call: OpenCall, _: IgnoredAny) -> Reply {
    let settings = &call.config().settings;
    let (access, controller, kustomize) = (&settings.access, &settings.controller, &settings.render.kustomize);
    let mut shown = json!({
        "url": access.url,
        "additionalUrls": access.additional_urls,
        "userLoginsDisabled": !access.has_local_logins(),
        "kustomizeOptions": {"BuildOptions": kustomize.get("").map(|it| it.build_options.join(" ")).unwrap_or_default()},
        "kustomizeVersions": kustomize.keys().filter(|version| !version.is_empty()).collect::<Vec<_>>(),
        "googleAnalytics": {},
        "help": {},
        "appsInAnyNamespaceEnabled": !controller.application_namespaces.is_empty(),
        "impersonationEnabled": controller.impersonation,
        "syncWithReplaceAllowed": settings.server.allows_sync_with_replace,
    });
    // A bad setting here must not keep anyone from logging in to mend it.
    if let Ok(tracking) = &controller.tracking {
        shown["appLabelKey"] = tracking.label_key.as_str().into();
        shown["trackingMethod"] = match tracking.method {
            TrackingMethod::Annotation => "annotation".into(),
            TrackingMethod::AnnotationAndLabel => "annotation+label".into(),
            TrackingMethod::Label => "label".into(),
        };
        shown["installationID"] = tracking.installation_id.as_str().into();
    }
    if let Some(oidc) = &access.oidc {
        let (name, provider) = single_sign_on(oidc);
        shown[name] = provider;
    }
    if is_trusted(&call) {
        shown["controllerNamespace"] = call.store().namespace().into();
        shown["passwordPattern"] = access.password_pattern().into();
        shown["resourceOverrides"] = overrides(&settings.customizations);
    }
    super::canonical("Settings", shown).map(Into::into)
}

async fn plugins(call: Call, _: IgnoredAny) -> Reply {
    let sockets = std::fs::read_dir(&call.config().settings.render.plugin_sockets).into_iter().flatten().flatten();
    let names = sockets.filter_map(|socket| Some(socket.file_name().to_str()?.strip_suffix(".sock")?.to_owned()));
    let names: std::collections::BTreeSet<String> = names.collect();
    Ok(json!({"plugins": names.iter().map(|name| json!({"name": name})).collect::<Value>()}).into())
}

fn single_sign_on(oidc: &OidcSettings) -> (&'static str, Value) {
    if let Some(dex) = &oidc.dex {
        let connectors: Value = dex.connectors.iter().map(|it| json!({"name": it.name, "type": it.kind})).collect();
        return ("dexConfig", json!({"connectors": connectors}));
    }
    let provider = json!({
        "name": oidc.name,
        "issuer": oidc.connection.issuer,
        "clientID": oidc.client_id,
        "cliClientID": oidc.cli_client_id,
        "scopes": oidc.scopes,
        "idTokenClaims": oidc.id_token_claims.iter().map(|(name, claim)| (name, asked_claim(claim))).collect::<Value>(),
        "enablePKCEAuthentication": oidc.pkce,
    });
    ("oidcConfig", provider)
}

/// The user wrote it, so it may be any YAML.
fn asked_claim(claim: &Value) -> Value {
    super::canonical("Claim", claim.clone()).unwrap_or_else(|_: ApiError| json!({}))
}

/// `argocd app diff` compares on the client, with these.
fn overrides(customizations: &Customizations) -> Value {
    let mut overrides = json!({});
    let mut status_key = match customizations.compare.ignore_resource_status_field {
        IgnoredStatus::All => Some("*/*"),
        IgnoredStatus::Crd => Some("apiextensions.k8s.io/CustomResourceDefinition"),
        IgnoredStatus::None => None,
    };
    let with_status = |mut fields: IgnoredFields| {
        fields.json_pointers.push("/status".to_owned());
        fields
    };
    for entry in &customizations.entries {
        let key = if entry.group.is_empty() { entry.kind.clone() } else { format!("{}/{}", entry.group, entry.kind) };
        let ignored = entry.ignore_differences.clone();
        let ignored =
            if status_key.take_if(|wanted| *wanted == key).is_some() { with_status(ignored) } else { ignored };
        let known_types = entry.known_type_fields.iter().map(|it| json!({"field": it.field, "type": it.type_name}));
        overrides[key] = json!({
            "health.lua": entry.health_lua,
            "health.lua.useOpenLibs": entry.use_open_libs,
            "ignoreDifferences": quoted(&ignored),
            "ignoreResourceUpdates": quoted(&entry.ignore_resource_updates),
            "knownTypeFields": known_types.collect::<Value>(),
        });
    }
    if let Some(key) = status_key {
        overrides[key] = json!({"ignoreDifferences": quoted(&with_status(IgnoredFields::default()))});
    }
    overrides
}

fn quoted(fields: &IgnoredFields) -> String {
    let fields = json!({
        "jsonPointers": fields.json_pointers,
        "jqPathExpressions": fields.jq_path_expressions,
        "managedFieldsManagers": fields.managed_fields_managers,
    });
    fields.to_string()
}
