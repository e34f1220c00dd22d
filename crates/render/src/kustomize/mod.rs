//! A kustomization, through `kustomize build`.

mod closure;
mod edit;
mod remote;

use std::{fs, sync::Arc};

use serde_json::{Value, json};
use trueup_model::{Kustomize, settings::KustomizeProgram};
use trueup_object::yaml;
use trueup_source::{Constraint, Fence, GitEnvironment, program::Program};

use self::closure::Closure;
use crate::{
    Output,
    detect::first_document,
    error::{Cause, Failure, Result},
    input::Tree,
    job::Job,
    lanes::{Lane, blocking},
    manifests::Origin,
    paths,
    pipeline::Run,
    probe::Probe,
    scratch::Scratch,
    secrets::Secrets,
    tool::Invocation,
    variables::Environment,
};

pub(crate) const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// These beat `helmGlobals.configHome`, by which a repository could give Helm a plugin or a credential helper to run.
const HELM_SETTINGS: [(&str, &str); 2] =
    [("HELM_PLUGINS", "/nonexistent/plugins"), ("HELM_REGISTRY_CONFIG", "/nonexistent/registry.json")];

pub(crate) struct Plan {
    program: String,
    flags: Vec<String>,
    /// The path of the app's kustomization, and its text with the app's options in it.
    edited: Option<(String, String)>,
    closure: Arc<Closure>,
    /// Set if Kustomize's own plugins may run. They need our environment, to be found and for their keys.
    for_plugins: Option<Environment>,
    has_templates: bool,
}

impl Plan {
    pub(crate) fn new(job: &Job, options: &Kustomize) -> Result<Self> {
        let KustomizeProgram { path: program, build_options: mut flags } =
            job.settings().kustomize.get(&options.version).cloned().ok_or_else(|| {
                let version = &options.version;
                Failure::content(format_args!(
                    "kustomize version {version} is not registered as kustomize.path.{version}"
                ))
            })?;
        let edited = edited(job, options)?;
        let closure = Closure::of(job, edited.as_ref().map(|(_, kustomization)| kustomization))?;
        let has = |flag: &str| flags.iter().any(|given| given.starts_with(flag));
        let runs_plugins = closure.is_whole && has("--enable-alpha-plugins");
        let has_templates = has("--enable-helm") && (closure.has_charts || closure.may_fetch());
        if closure.may_fetch() {
            job.note_outside();
        }
        if has_templates && !Constraint::parse("<5.3.0").is_some_and(|older| older.allows(&options.version)) {
            let version = job.capabilities().kube_version(&options.kube_version)?;
            flags.extend((!version.is_empty()).then(|| format!("--helm-kube-version={version}")));
            let versions = job.capabilities().api_versions(&options.api_versions);
            flags.extend(versions.iter().map(|version| format!("--helm-api-versions={version}")));
        }
        Ok(Self {
            program,
            flags,
            edited: edited.map(|(path, kustomization)| (path, yaml::write(&kustomization))),
            closure: Arc::new(closure),
            for_plugins: runs_plugins.then(|| job.environment()),
            has_templates,
        })
    }

    pub(crate) async fn run(self, run: &Run<'_>) -> Result<Output> {
        let Self { program: name, flags, edited, closure, for_plugins, has_templates } = self;
        for probe in [Probe::Program(name.clone())].into_iter().chain(closure.probes.clone()) {
            run.depend_on(probe).await?;
        }
        let (sources, url) = (&run.shared.sources, &run.job.source.repo_url);
        let git = if closure.may_fetch() { Some(sources.git_environment(url, run.project()).await?) } else { None };

        let lane = if closure.may_fetch() { Lane::Fetching } else { Lane::Local };
        let slot = run.lanes.enter(lane).await?;
        let needed = closure.clone();
        let fill = move |job: &Job, scratch: &Scratch| {
            let root = scratch.repository();
            needed.copy_to(job, &root)?;
            Ok(edited.map_or(Ok(()), |(path, text)| fs::write(root.join(path), text))?)
        };
        let scratch = run.lay_out(fill).await?;

        let program = || {
            let root = scratch.repository();
            let build = Program::new(&name, run.job.timeout()).arg("build").arg(root.join(&run.job.directory));
            let build = build.args(&flags).current_dir(root);
            let build = match &for_plugins {
                Some(environment) => {
                    build.envs(environment.clone()).env("TMPDIR", scratch.path()).inherit_environment()
                }
                None => {
                    let shown = git.iter().filter_map(|git| Some(git.directory()?.to_owned())).collect();
                    // A remote base, which we never see, chooses where its charts are unpacked and rendered to.
                    let fence = Fence { shown, bars_writes: has_templates, ..run.shared.fence() };
                    scratch.confine(build, fence).envs(HELM_SETTINGS)
                }
            };
            build.envs(git.iter().flat_map(|git| git.variables()).cloned())
        };
        let origin = Origin::Whole("the output of kustomize");
        match (Invocation { scratch: scratch.clone(), program: &program, origin, lane, slot, has_templates })
            .run(run)
            .await
        {
            Ok(output) => Ok(output),
            Err(failure) => blocking(move || Err(explain(failure, &scratch, &closure, git.as_ref()))).await,
        }
    }
}

/// The path of a directory's kustomization. Kustomize refuses a directory with several, so each name is an input.
pub(crate) fn find_kustomization(job: &Job, directory: &str) -> Result<Option<String>> {
    let mut found = None;
    for path in KUSTOMIZATIONS.map(|name| paths::child(directory, name)) {
        if job.content(&Tree::Own, &path)?.is_some_and(|entry| entry.is_file()) {
            found.get_or_insert(path);
        }
    }
    Ok(found)
}

fn edited(job: &Job, options: &Kustomize) -> Result<Option<(String, Value)>> {
    let path = find_kustomization(job, &job.directory)?;
    let path = path.ok_or_else(|| Failure::content(format_args!("{} has no kustomization.yaml", job.source.path)))?;
    let Kustomize { version, kube_version, api_versions, .. } = options.clone();
    if *options == (Kustomize { version, kube_version, api_versions, ..Kustomize::default() }) {
        return Ok(None);
    }
    // With options written into it, Kustomize would take it for one that declares nothing.
    let kustomization = first_document(job, &path)?.filter(|document| *document != json!({}));
    let mut kustomization = kustomization.ok_or_else(|| Failure::content(format_args!("{path} is empty")))?;
    edit::apply(&mut kustomization, &resolved(job, options)?).map_err(|failure| failure.within(&path))?;
    Ok(Some((path, kustomization)))
}

/// The options with their variables expanded, and their components looked up.
fn resolved(job: &Job, options: &Kustomize) -> Result<Kustomize> {
    let mut resolved = Kustomize { components: Vec::new(), ..options.clone() };
    let annotations = resolved.common_annotations.values_mut().filter(|_| options.common_annotations_envsubst);
    for text in resolved.images.iter_mut().chain(resolved.common_labels.values_mut()).chain(annotations) {
        *text = job.expand(text);
    }
    for component in &options.components {
        if options.ignore_missing_components {
            let path = paths::join(&job.directory, component).ok();
            if path.map(|path| job.real_directory(&path)).transpose()?.flatten().is_some() {
                resolved.components.push(component.clone());
            }
        } else if paths::is_glob(component) && !remote::is_remote(component) {
            let matches = job.glob(&Tree::Own, &paths::join_glob(&job.directory, component)?)?;
            if matches.is_empty() {
                return Err(Failure::content(format_args!("kustomize.components: {component} has no match")));
            }
            resolved.components.extend(matches.iter().map(|path| paths::relative(&job.directory, path)));
        } else {
            resolved.components.push(component.clone());
        }
    }
    Ok(resolved)
}

/// Blocks.
fn explain(failure: Failure, scratch: &Scratch, closure: &Closure, git: Option<&GitEnvironment>) -> Failure {
    let before_stack = failure.message.lines().take_while(|line| !line.starts_with("goroutine "));
    let said = before_stack.filter(|line| !line.starts_with("# Warning:")).collect::<Vec<_>>().join("\n");
    let root = scratch.repository();
    let is_unreachable = closure.may_fetch() && remote::tells_of_an_outage(&said);
    let mut message = Secrets::of_files(&root, &root).with_git(git).mask(&scratch.tidy(said.trim_end()));
    if let Some(problem) = &closure.unreadable {
        message = format!("{problem}; {message}");
    }
    Failure { message, cause: if is_unreachable { Cause::Unreachable } else { failure.cause } }
}
