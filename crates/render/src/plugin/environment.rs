//! The variables that a plugin's commands get.

use trueup_model::{Plugin, PluginParameter};
use trueup_object::json;

use crate::{
    error::Result,
    job::Job,
    variables::{Environment, expand},
};

pub(super) fn of(job: &Job, options: Option<&Plugin>) -> Result<Environment> {
    let mut environment = job.environment();
    environment.push(("KUBE_VERSION".to_owned(), job.capabilities().kube_version("")?.to_owned()));
    environment.push(("KUBE_API_VERSIONS".to_owned(), job.capabilities().api_versions(&[]).join(",")));
    let own = options.map(|options| of_options(options, &environment));
    environment.extend(own.into_iter().flatten());
    Ok(environment)
}

fn of_options(options: &Plugin, build: &Environment) -> Environment {
    let value_of = |name: &str| build.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str());
    let mut environment: Environment =
        options.env.iter().map(|it| (format!("ARGOCD_ENV_{}", it.name), expand(&it.value, value_of))).collect();
    let parameters = (!options.parameters.is_empty()).then_some(&options.parameters);
    environment.push(("ARGOCD_APP_PARAMETERS".to_owned(), json::to_go_string(&json::to_value(&parameters))));
    for PluginParameter { name, string, map, array } in &options.parameters {
        let name = format!("PARAM_{}", shouted(name));
        environment.extend(string.iter().map(|value| (name.clone(), value.clone())));
        environment
            .extend(map.iter().flatten().map(|(key, value)| (format!("{name}_{}", shouted(key)), value.clone())));
        environment
            .extend(array.iter().flatten().enumerate().map(|(at, value)| (format!("{name}_{at}"), value.clone())));
    }
    environment
}

fn shouted(name: &str) -> String {
    name.to_uppercase().replace(|character: char| !character.is_ascii_alphanumeric(), "_")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn options_become_variables() {
        let options = json!({
            "env": [{"name": "WHO", "value": "$ARGOCD_APP_NAME $$5"}],
            "parameters": [
                {"name": "a-b", "string": "<x>"},
                {"name": "files", "array": ["one", "two"]},
                {"name": "set", "map": {"image.tag": "$HOME"}},
            ],
        });
        let build = vec![("ARGOCD_APP_NAME".to_owned(), "shop".to_owned())];
        let found = of_options(&serde_json::from_value(options).unwrap(), &build);
        let all = concat!(
            r#"ARGOCD_APP_PARAMETERS=[{"name":"a-b","string":"\u003cx\u003e"},{"array":["one","two"],"name":"files"},"#,
            r#"{"map":{"image.tag":"$HOME"},"name":"set"}]"#
        );
        assert_eq!(
            found.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>(),
            [
                "ARGOCD_ENV_WHO=shop $5",
                all,
                "PARAM_A_B=<x>",
                "PARAM_FILES_0=one",
                "PARAM_FILES_1=two",
                "PARAM_SET_IMAGE_TAG=$HOME"
            ]
        );
        assert_eq!(of_options(&Plugin::default(), &build), [("ARGOCD_APP_PARAMETERS".to_owned(), "null".to_owned())]);
    }
}
