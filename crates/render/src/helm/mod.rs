//! A chart, through `helm template`.

mod arguments;
mod dependencies;
mod parameters;
mod values;

use std::fs;

pub(crate) use dependencies::Requirement;
use trueup_model::Helm;
use trueup_source::program::Program;
pub(crate) use values::values_of;

use self::{
    dependencies::Dependencies,
    parameters::Parameter,
    values::{Attachment, Location},
};
use crate::{
    Output,
    error::{Failure, Result},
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

const HELM: &str = "helm";
const MAX_DOWNLOADED: usize = 512 << 20;

/// What a chart's dependencies and remote value files may still take. They are held in memory together.
struct Room(usize);

impl Room {
    fn take(&mut self, bytes: usize) -> Result<()> {
        let problem = || format!("the chart's downloads exceed the size limit of {MAX_DOWNLOADED} bytes");
        self.0 = self.0.checked_sub(bytes).ok_or_else(|| Failure::content(problem()))?;
        Ok(())
    }
}

pub(crate) struct Plan {
    arguments: Vec<String>,
    attachments: Vec<Attachment>,
    /// Each is among the arguments or the attachments already. They are kept to mask their values in errors.
    parameters: Vec<Parameter>,
    dependencies: Dependencies,
    /// Set if one of Helm's own plugins fetches a file. It may read anything, and needs our environment to be found.
    for_plugins: Option<Environment>,
}

impl Plan {
    pub(crate) fn new(job: &Job, options: &Helm) -> Result<Self> {
        if !["", "v3", "v4"].contains(&options.version.as_str()) {
            return Err(Failure::content(format_args!("helm.version {:?} is not supported", options.version)));
        }
        job.content(&Tree::Own, &job.directory)?;
        let mut attachments = values::attachments(job, options)?;
        let uses_plugins = attachments.iter().any(|attachment| matches!(attachment.location, Location::Plugin(_)));
        if uses_plugins {
            job.content(&Tree::Own, "")?;
            job.note_outside();
        }
        let parameters = parameters::of(job, options);
        let (inline, texts) = parameters::split(&parameters);
        let first_file = attachments.partition_point(|attachment| !attachment.is_parameter());
        attachments.splice(first_file..first_file, texts.into_iter().map(Attachment::of_parameter));
        Ok(Self {
            arguments: [arguments::of(job, options)?, inline].concat(),
            attachments,
            parameters,
            dependencies: Dependencies::of(job)?,
            for_plugins: uses_plugins.then(|| job.environment()),
        })
    }

    pub(crate) async fn run(self, run: &Run<'_>) -> Result<Output> {
        let Self { arguments, mut attachments, parameters, dependencies, for_plugins } = self;
        run.depend_on(Probe::Program(HELM.to_owned())).await?;
        let mut room = Room(MAX_DOWNLOADED);
        for attachment in &mut attachments {
            attachment.download(run, &mut room).await?;
        }
        let downloaded = dependencies.download(run, &mut room).await?;

        let lane = if for_plugins.is_some() { Lane::Fetching } else { Lane::Local };
        let slot = run.lanes.enter(lane).await?;
        let copied = if for_plugins.is_some() { String::new() } else { run.job.directory.clone() };
        let (files, needed) = (attachments.clone(), dependencies.clone());
        let fill = move |job: &Job, scratch: &Scratch| {
            job.snapshot.copy_to(&[copied], &scratch.repository())?;
            needed.lay_out(job, scratch, &downloaded)?;
            for (index, attachment) in files.iter().enumerate() {
                if let Some(bytes) = attachment.bytes(job)? {
                    fs::write(values::path(scratch, index), bytes)?;
                }
            }
            Ok(())
        };
        let scratch = run.lay_out(fill).await?;

        let chart = scratch.repository().join(&run.job.directory);
        let program = || {
            let files = attachments.iter().enumerate().map(|(index, attachment)| attachment.argument(&scratch, index));
            let helm = Program::new(HELM, run.job.timeout()).current_dir(&chart).args(&arguments).args(files);
            match &for_plugins {
                Some(environment) => helm.envs(environment.clone()).env("TMPDIR", scratch.path()).inherit_environment(),
                None => scratch.confine(helm, run.shared.fence()),
            }
        };
        let rendered = async {
            dependencies.package_local(run, &scratch).await?;
            let (scratch, origin) = (scratch.clone(), Origin::Helm);
            Invocation { scratch, program: &program, origin, lane, slot, has_templates: true }.run(run).await
        };
        match rendered.await {
            Ok(output) => Ok(output),
            Err(failure) => blocking(move || Err(explain(failure, &scratch, &attachments, &parameters))).await,
        }
    }
}

/// Puts the user's names in place of ours, and drops advice that the user cannot follow. Blocks.
fn explain(failure: Failure, scratch: &Scratch, attachments: &[Attachment], parameters: &[Parameter]) -> Failure {
    let mut message = failure.message.replace("Use --debug flag to render out invalid YAML", "");
    for (index, attachment) in attachments.iter().enumerate() {
        message = message.replace(&*values::path(scratch, index).to_string_lossy(), &attachment.label);
    }
    let secrets = Secrets::of_files(scratch.path(), scratch.path());
    let secrets = secrets.with(parameters.iter().map(|parameter| (&parameter.name, &parameter.value)));
    Failure { message: secrets.mask(&scratch.tidy(message.trim_end())), ..failure }
}

fn in_chart(job: &Job, name: &str) -> String {
    paths::child(&job.directory, name)
}
