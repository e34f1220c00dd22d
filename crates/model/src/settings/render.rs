//! Settings for turning sources into objects.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use super::{Reader, Readers};

pub const PLUGIN_SOCKETS_VARIABLE: &str = "ARGOCD_PLUGINSOCKFILEPATH";
pub const DEFAULT_PLUGIN_SOCKETS: &str = "/home/argocd/cmp-server/plugins";

#[derive(Clone, Debug, Hash)]
pub struct RenderSettings {
    /// How many renders may run at once. None follows the cores.
    pub parallelism: Option<u64>,
    /// How long an output is kept if it may depend on something that cannot be checked.
    pub cache_expiration: Duration,
    pub max_directory_bytes: u64,
    pub helm_enabled: bool,
    pub kustomize_enabled: bool,
    pub jsonnet_enabled: bool,
    pub value_file_schemes: Vec<String>,
    /// By version; the default is under the empty name.
    pub kustomize: BTreeMap<String, KustomizeProgram>,
    pub plugin_sockets: PathBuf,
    /// Globs for what is left out of the repository that a plugin is sent.
    pub plugin_exclusions: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KustomizeProgram {
    pub path: String,
    pub build_options: Vec<String>,
}

impl RenderSettings {
    pub(super) fn read(Readers { cm, params }: &mut Readers<'_>) -> Self {
        let exclusions = params
            .key_or_variable("reposerver.plugin.tar.exclusions", "ARGOCD_REPO_SERVER_PLUGIN_TAR_EXCLUSIONS")
            .text()
            .unwrap_or_default();
        Self {
            parallelism: params
                .key_or_variable("reposerver.parallelism.limit", "ARGOCD_REPO_SERVER_PARALLELISM_LIMIT")
                .number()
                .filter(|limit| *limit > 0),
            cache_expiration: params
                .key_or_variable("reposerver.repo.cache.expiration", "ARGOCD_REPO_CACHE_EXPIRATION")
                .duration()
                .filter(|lifetime| !lifetime.is_zero())
                .unwrap_or(Duration::from_hours(24)),
            max_directory_bytes: params
                .key_or_variable(
                    "reposerver.max.combined.directory.manifests.size",
                    "ARGOCD_REPO_SERVER_MAX_COMBINED_DIRECTORY_MANIFESTS_SIZE",
                )
                .bytes()
                .map_or(10_000_000, |limit| if limit == 0 { u64::MAX } else { limit }),
            helm_enabled: cm.key("helm.enable").flag().unwrap_or(true),
            kustomize_enabled: cm.key("kustomize.enable").flag().unwrap_or(true),
            jsonnet_enabled: cm.key("jsonnet.enable").flag().unwrap_or(true),
            value_file_schemes: value_file_schemes(cm),
            kustomize: kustomize_programs(cm),
            plugin_sockets: params.variable(PLUGIN_SOCKETS_VARIABLE).text().unwrap_or(DEFAULT_PLUGIN_SOCKETS).into(),
            plugin_exclusions: exclusions
                .split(';')
                .map(str::trim)
                .filter(|it| !it.is_empty())
                .map(Into::into)
                .collect(),
        }
    }
}

/// A blank value allows none.
fn value_file_schemes(cm: &mut Reader<'_>) -> Vec<String> {
    const KEY: &str = "helm.valuesFileSchemes";
    let is_set = cm.keys_under(KEY).contains(&KEY);
    cm.key(KEY).list().unwrap_or_else(|| if is_set { Vec::new() } else { vec!["https".into(), "http".into()] })
}

fn kustomize_programs(cm: &mut Reader<'_>) -> BTreeMap<String, KustomizeProgram> {
    let words = |options: &str| options.split_whitespace().map(str::to_owned).collect();
    let common = cm.key("kustomize.buildOptions").text().unwrap_or_default();
    let default = KustomizeProgram { path: "kustomize".to_owned(), build_options: words(common) };
    let mut programs = BTreeMap::from([(String::new(), default)]);
    for prefix in ["kustomize.version.", "kustomize.path."] {
        for key in cm.keys_under(prefix) {
            let version = &key[prefix.len()..];
            let options = cm.key(&format!("kustomize.buildOptions.{version}")).text().unwrap_or(common);
            let path = cm.key(key).text().unwrap_or("kustomize").to_owned();
            programs.insert(version.to_owned(), KustomizeProgram { path, build_options: words(options) });
        }
    }
    programs
}

#[cfg(test)]
mod tests {
    use crate::settings::{SettingObjects, Settings};

    fn read(cm: &[(&str, &str)]) -> Settings {
        let cm = cm.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned())).collect();
        Settings::read(&SettingObjects { cm, ..SettingObjects::default() })
    }

    #[test]
    fn a_kustomize_version_has_its_own_options_or_else_the_common_ones() {
        let settings = read(&[
            ("kustomize.buildOptions", "--enable-helm  -v"),
            ("kustomize.path.v4", "/bin/k4"),
            ("kustomize.buildOptions.v4", "--reorder none"),
            ("kustomize.version.v5", "/bin/k5"),
            ("kustomize.buildOptions.v6", "--stray"),
        ]);
        let programs = settings.render.kustomize.iter();
        let found: Vec<_> =
            programs.map(|(name, it)| format!("{name}|{}|{}", it.path, it.build_options.join(" "))).collect();
        assert_eq!(found, ["|kustomize|--enable-helm -v", "v4|/bin/k4|--reorder none", "v5|/bin/k5|--enable-helm -v"]);
        assert_eq!(settings.unsupported.iter().map(|it| &it.key).collect::<Vec<_>>(), ["kustomize.buildOptions.v6"]);
    }

    #[test]
    fn blank_value_file_schemes_allow_none() {
        assert_eq!(read(&[]).render.value_file_schemes, ["https", "http"]);
        assert!(read(&[("helm.valuesFileSchemes", "")]).render.value_file_schemes.is_empty());
    }
}
