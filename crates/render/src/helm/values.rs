//! The files that Helm is given beside the chart: value files, inline values and file parameters.
//!
//! Each is passed as a copy under a name of ours, because Helm splits these arguments at commas.

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
};

use bytes::Bytes;
use trueup_model::Helm;
use trueup_object::{SmolStr, yaml};

use super::{Room, parameters::is_one_name};
use crate::{
    Values,
    error::{Failure, Result},
    input::Tree,
    job::Job,
    paths,
    pipeline::Run,
    scratch::Scratch,
};

#[derive(Clone)]
pub(super) struct Attachment {
    /// What the user calls it.
    pub(super) label: String,
    pub(super) location: Location,
    /// The name of the parameter that it sets, unless it is a value file.
    parameter: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Location {
    File(Tree, String),
    Web(String),
    /// A URL of a scheme that one of Helm's plugins serves.
    Plugin(String),
    Loaded(Bytes),
}

impl Attachment {
    fn new(location: Location, parameter: Option<String>) -> Self {
        let label = match &location {
            Location::File(Tree::Own, path) => path.clone(),
            Location::File(Tree::Reference(name), path) => format!("${name}/{path}"),
            // A URL may hold a token.
            Location::Web(_) | Location::Plugin(_) => "a remote file".to_owned(),
            Location::Loaded(_) => "the inline helm.values".to_owned(),
        };
        Self { label, location, parameter }
    }

    pub(super) fn of_parameter((name, text): (String, String)) -> Self {
        Self { label: format!("the parameter {name}"), location: Location::Loaded(text.into()), parameter: Some(name) }
    }

    pub(super) fn is_parameter(&self) -> bool {
        self.parameter.is_some()
    }

    pub(super) async fn download(&mut self, run: &Run<'_>, room: &mut Room) -> Result<()> {
        if let Location::Web(url) = &self.location {
            let bytes = run.download(url).await?;
            room.take(bytes.len())?;
            self.location = Location::Loaded(bytes);
        }
        Ok(())
    }

    /// None if Helm fetches it. Blocks.
    pub(super) fn bytes(&self, job: &Job) -> Result<Option<Bytes>> {
        Ok(match &self.location {
            Location::File(tree, path) => Some(job.tree(tree)?.read(path)?.into()),
            Location::Loaded(bytes) => Some(bytes.clone()),
            Location::Web(_) | Location::Plugin(_) => None,
        })
    }

    pub(super) fn argument(&self, scratch: &Scratch, index: usize) -> String {
        let place = match &self.location {
            Location::Plugin(url) => url.clone(),
            _ => path(scratch, index).to_string_lossy().into_owned(),
        };
        match &self.parameter {
            Some(name) => format!("--set-file={name}={}", place.replace('\\', r"\\").replace(',', r"\,")),
            None => format!("--values=\"{}\"", place.replace('"', "\"\"")),
        }
    }
}

pub(super) fn path(scratch: &Scratch, index: usize) -> PathBuf {
    scratch.path().join(format!("values-{index}.yaml"))
}

/// From the lowest precedence to the highest.
pub(super) fn attachments(job: &Job, options: &Helm) -> Result<Vec<Attachment>> {
    let mut locator = Locator { job, used: Vec::new() };
    let files = value_files(&mut locator, options).map_err(|failure| failure.within("helm.valueFiles"))?;
    let inline = match &options.values_object {
        Some(object) => yaml::write(object),
        None => options.values.clone(),
    };
    let inline = (!inline.is_empty()).then(|| Location::Loaded(inline.into()));
    let mut all: Vec<_> = files.into_iter().chain(inline).map(|location| Attachment::new(location, None)).collect();
    let parameters: BTreeMap<_, _> = options.file_parameters.iter().map(|it| (&it.name, &it.path)).collect();
    for (name, written) in parameters {
        let location = file_parameter(&mut locator, name, written).map_err(|it| it.within("helm.fileParameters"))?;
        all.push(Attachment::new(location, Some(name.clone())));
    }
    Ok(all)
}

/// Without those that only a render fetches.
pub(crate) fn values_of(job: &Job, options: &Helm) -> Result<Vec<Values>> {
    let values = attachments(job, options)?.into_iter().filter(|attachment| attachment.parameter.is_none());
    let described = values.filter_map(|attachment| match attachment.location {
        Location::File(Tree::Own, path) => Some(Values::File { reference: None, path }),
        Location::File(Tree::Reference(name), path) => Some(Values::File { reference: Some(name.into()), path }),
        Location::Loaded(bytes) => Some(Values::Inline(bytes)),
        Location::Web(_) | Location::Plugin(_) => None,
    });
    Ok(described.collect())
}

fn value_files(locator: &mut Locator<'_>, options: &Helm) -> Result<Vec<Location>> {
    let job = locator.job;
    let entries = options.value_files.iter().map(|written| locator.locate(written)).collect::<Result<Vec<_>>>()?;
    // A file that is listed by name keeps that position, even if a glob before it matches it.
    let named: HashSet<&Location> = entries.iter().filter(|it| it.glob.is_none()).map(|it| &it.location).collect();
    let mut files = Vec::new();
    for (Located { location, glob }, written) in entries.iter().zip(&options.value_files) {
        let candidates = match (location, glob) {
            (Location::File(tree, _), Some(pattern)) => {
                job.glob(tree, pattern)?.into_iter().map(|path| Location::File(tree.clone(), path)).collect()
            }
            _ => vec![location.clone()],
        };
        let mut is_missing = true;
        for candidate in candidates {
            if exists(job, &candidate)? {
                is_missing = false;
                files.extend((glob.is_none() || !named.contains(&candidate)).then_some(candidate));
            }
        }
        if is_missing && !options.ignore_missing_value_files {
            let problem = if glob.is_some() { "the glob matched no files" } else { "no such file" };
            return Err(Failure::content(problem).within(written));
        }
    }
    let mut seen = HashSet::new();
    files.retain(|location| seen.insert(location.clone()));
    Ok(files)
}

fn file_parameter(locator: &mut Locator<'_>, name: &str, written: &str) -> Result<Location> {
    if !is_one_name(name) {
        return Err(Failure::content(format_args!("the name {name:?} is empty, or holds an unescaped = or comma")));
    }
    let Located { location, .. } = locator.locate(written)?;
    if exists(locator.job, &location)? { Ok(location) } else { Err(Failure::content("no such file").within(written)) }
}

fn exists(job: &Job, location: &Location) -> Result<bool> {
    let Location::File(tree, path) = location else { return Ok(true) };
    Ok(job.content(tree, path)?.is_some_and(|entry| entry.is_file()))
}

struct Located {
    location: Location,
    /// The same as a pattern, if it is one.
    glob: Option<String>,
}

struct Locator<'a> {
    job: &'a Job,
    used: Vec<SmolStr>,
}

impl Locator<'_> {
    fn locate(&mut self, written: &str) -> Result<Located> {
        let job = self.job;
        let (tree, directory, path) = match self.reference(written)? {
            Some((tree, path)) => (tree, "", job.expand(path)),
            None => (Tree::Own, job.directory.as_str(), job.expand(written)),
        };
        if let (Tree::Own, Some(scheme)) = (&tree, scheme(&path)) {
            if !job.settings().value_file_schemes.iter().any(|allowed| allowed.eq_ignore_ascii_case(&scheme)) {
                let problem = format!("the URL scheme '{scheme}' is not allowed by helm.valuesFileSchemes");
                return Err(Failure::content(problem));
            }
            let location =
                if scheme == "http" || scheme == "https" { Location::Web(path) } else { Location::Plugin(path) };
            return Ok(Located { location, glob: None });
        }
        let glob = paths::is_glob(&path).then(|| paths::join_glob(directory, &path)).transpose()?;
        Ok(Located { location: Location::File(tree, paths::join(directory, &path)?), glob })
    }

    /// Splits `$name/path`.
    fn reference<'w>(&mut self, written: &'w str) -> Result<Option<(Tree, &'w str)>> {
        let Some(rest) = written.strip_prefix('$') else { return Ok(None) };
        let (name, path) = rest.split_once('/').unwrap_or((rest, ""));
        let Some(reference) = self.job.reference(name)? else { return Ok(None) };
        if let Some(rival) = reference.rivals.iter().find(|rival| self.used.contains(rival)) {
            let problem = format!("cannot reference multiple revisions of one repository: ${rival} and ${name}");
            return Err(Failure::content(problem));
        }
        self.used.push(name.into());
        Ok(Some((Tree::Reference(name.into()), path)))
    }
}

fn scheme(path: &str) -> Option<String> {
    let (scheme, _) = path.split_once(':')?;
    let is_scheme = scheme.starts_with(|first: char| first.is_ascii_alphabetic())
        && scheme.chars().all(|character| character.is_ascii_alphanumeric() || "+-.".contains(character));
    is_scheme.then(|| scheme.to_ascii_lowercase())
}
