//! What `helm dependency build` would put in `charts/`.
//!
//! Remote charts come through the source crate, which caches them and keeps credentials off command lines.

use std::{collections::BTreeSet, fs, io::Read};

use flate2::read::GzDecoder;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use trueup_object::{ObjectExt, yaml};
use trueup_source::{ChartArchive, Constraint, program::Program};

use super::{HELM, Room, in_chart};
use crate::{
    detect::first_document,
    error::{Failure, Result},
    input::Tree,
    job::Job,
    paths,
    pipeline::Run,
    scratch::Scratch,
};

/// Helm loads no larger chart.
const MAX_CHART: u64 = 100 << 20;
const DOWNLOADS_AT_ONCE: usize = 4;
/// A chart that exists to have Helm package the `file://` dependencies, with their own `.helmignore` files.
const CARRIER: &str = "carrier";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Requirement {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) repository: String,
}

/// Empty if the chart carries all its dependencies.
#[derive(Clone, Default)]
pub(super) struct Dependencies {
    remote: Vec<Requirement>,
    /// With a path from the root as `repository`.
    local: Vec<Requirement>,
    /// Archives in `charts/` that a build replaces or removes.
    outdated: Vec<String>,
}

impl Dependencies {
    pub(super) fn of(job: &Job) -> Result<Self> {
        let Some((required, lock)) = required(job) else { return Ok(Self::default()) };
        let carried = carried(job)?;
        if required.iter().all(|requirement| carried.iter().any(|(_, name)| *name == requirement.name)) {
            return Ok(Self::default());
        }
        let is_kept = |name: &String| required.iter().any(|it| it.name == *name && it.repository.is_empty());
        let outdated = carried.into_iter().filter(|(path, name)| path.ends_with(".tgz") && !is_kept(name));
        let mut dependencies = Self { outdated: outdated.map(|(path, _)| path).collect(), ..Self::default() };
        let lock = in_chart(job, lock);
        let wanted = match first_document(job, &lock)? {
            Some(document) => locked(&required, requirements(&document)).map_err(|failure| failure.within(&lock))?,
            None => required,
        };
        for requirement in wanted.into_iter().filter(|it| !it.repository.is_empty()).collect::<BTreeSet<_>>() {
            match requirement.repository.strip_prefix("file://") {
                Some(path) => {
                    let place = format!("dependency {}", requirement.name);
                    let repository = local_directory(job, path).map_err(|failure| failure.within(place))?;
                    dependencies.local.push(Requirement { repository, ..requirement });
                }
                None => dependencies.remote.push(requirement),
            }
        }
        Ok(dependencies)
    }

    pub(super) async fn download(&self, run: &Run<'_>, room: &mut Room) -> Result<Vec<ChartArchive>> {
        let downloads: Vec<_> = self.remote.iter().map(|requirement| run.chart(requirement)).collect();
        let (mut downloads, mut archives) = (stream::iter(downloads).buffered(DOWNLOADS_AT_ONCE), Vec::new());
        while let Some(archive) = downloads.try_next().await? {
            room.take(archive.bytes.len())?;
            archives.push(archive);
        }
        Ok(archives)
    }

    /// The chart itself has been copied. Blocks.
    pub(super) fn lay_out(&self, job: &Job, scratch: &Scratch, downloaded: &[ChartArchive]) -> Result<()> {
        let root = scratch.repository();
        let charts = root.join(in_chart(job, "charts"));
        let directories: Vec<&str> = self.local.iter().map(|it| it.repository.as_str()).collect();
        job.snapshot.copy_to(&directories, &root)?;
        self.outdated.iter().try_for_each(|path| fs::remove_file(root.join(path)))?;
        if !self.remote.is_empty() || !self.local.is_empty() {
            fs::create_dir_all(&charts)?;
        }
        for (requirement, archive) in self.remote.iter().zip(downloaded) {
            let name = format!("{}-{}.tgz", requirement.name, archive.version).replace('/', "-");
            fs::write(charts.join(name), &archive.bytes)?;
        }
        if !self.local.is_empty() {
            let entry = |it: &Requirement| {
                let repository = format!("file://{}", root.join(&it.repository).display());
                json!({"name": it.name, "version": it.version, "repository": repository})
            };
            let entries: Vec<Value> = self.local.iter().map(entry).collect();
            let about = json!({"apiVersion": "v2", "name": CARRIER, "version": "1.0.0", "dependencies": entries});
            fs::create_dir(scratch.path().join(CARRIER))?;
            fs::write(scratch.path().join(CARRIER).join("Chart.yaml"), yaml::write(&about))?;
        }
        Ok(())
    }

    pub(super) async fn package_local(&self, run: &Run<'_>, scratch: &Scratch) -> Result<()> {
        if self.local.is_empty() {
            return Ok(());
        }
        let carrier = scratch.path().join(CARRIER);
        let helm = Program::new(HELM, run.job.timeout()).args(["dependency", "update", "--skip-refresh"]);
        scratch.confine(helm, run.shared.fence()).current_dir(&carrier).run().await?;
        let charts = scratch.repository().join(in_chart(&run.job, "charts"));
        for entry in fs::read_dir(carrier.join("charts"))? {
            let entry = entry?;
            fs::rename(entry.path(), charts.join(entry.file_name()))?;
        }
        Ok(())
    }
}

/// The dependencies and the name of their lock file. It is for Helm to complain of a file that cannot be read.
fn required(job: &Job) -> Option<(Vec<Requirement>, &'static str)> {
    let listed = |file| first_document(job, &in_chart(job, file)).ok().flatten().map(|it| requirements(&it));
    let files = [("requirements.yaml", "requirements.lock"), ("Chart.yaml", "Chart.lock")];
    files.into_iter().find_map(|(file, lock)| Some((listed(file).filter(|all| !all.is_empty())?, lock)))
}

fn requirements(document: &Value) -> Vec<Requirement> {
    let requirement = |entry: &Value| Requirement {
        name: entry.text_at(&["name"]).to_owned(),
        version: match &entry["version"] {
            Value::Number(number) => number.to_string(),
            other => other.as_str().unwrap_or_default().to_owned(),
        },
        repository: entry.text_at(&["repository"]).to_owned(),
    };
    document.list_at(&["dependencies"]).iter().map(requirement).collect()
}

/// The lock's versions, if it was made for these requirements.
fn locked(required: &[Requirement], lock: Vec<Requirement>) -> Result<Vec<Requirement>> {
    let fits = |wanted: &Requirement, locked: &Requirement| {
        let is_alias = wanted.repository.starts_with('@') || wanted.repository.starts_with("alias:");
        let in_range = || Constraint::parse(&wanted.version).is_none_or(|range| range.allows(&locked.version));
        wanted.name == locked.name
            && (is_alias || wanted.repository == locked.repository)
            && (wanted.version == locked.version || in_range())
    };
    let unlocked = required.iter().find(|wanted| !lock.iter().any(|locked| fits(wanted, locked)));
    let unwanted = lock.iter().find(|locked| !required.iter().any(|wanted| fits(wanted, locked)));
    match unlocked.or(unwanted) {
        Some(Requirement { name, .. }) => Err(Failure::content(format_args!(
            "the lock file is out of sync with the dependency {name}; run helm dependency update"
        ))),
        None => Ok(lock),
    }
}

fn local_directory(job: &Job, written: &str) -> Result<String> {
    if written.starts_with('/') {
        return Err(paths::outside(written));
    }
    let directory = paths::join(&job.directory, written)?;
    match job.content(&Tree::Own, &directory)? {
        Some(entry) if entry.is_dir() => Ok(directory),
        _ => Err(Failure::content("no such directory").within(directory)),
    }
}

/// The path and name of each chart in `charts/`.
fn carried(job: &Job) -> Result<Vec<(String, String)>> {
    let charts = in_chart(job, "charts");
    let mut found = Vec::new();
    for (file, _) in job.snapshot.list(&charts).unwrap_or_default() {
        let path = paths::child(&charts, &file);
        let about = if file.starts_with(['_', '.']) {
            None
        } else if file.ends_with(".tgz") {
            job.read(&path)?.and_then(|archive| about_archive(&archive))
        } else {
            first_document(job, &paths::child(&path, "Chart.yaml")).ok().flatten()
        };
        found.extend(about.map(|about| (path, about.text_at(&["name"]).to_owned())));
    }
    Ok(found)
}

fn about_archive(archive: &[u8]) -> Option<Value> {
    let mut archive = tar::Archive::new(GzDecoder::new(archive).take(MAX_CHART));
    let is_about = |path: &[u8]| path.split(|byte| *byte == b'/').skip(1).eq([b"Chart.yaml".as_slice()]);
    let mut entry = archive.entries().ok()?.map_while(Result::ok).find(|entry| is_about(&entry.path_bytes()))?;
    let mut bytes = Vec::new();
    entry.read_to_end(&mut bytes).ok()?;
    Some(yaml::read(&bytes).ok()?.into_iter().next()?.value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_counts_only_if_it_fits_the_requirements() {
        let one = |name: &str, version: &str, repository: &str| {
            vec![Requirement { name: name.into(), version: version.into(), repository: repository.into() }]
        };
        let lock = one("cache", "2.1.0", "https://charts.invalid");
        let cases = [
            (one("cache", "~2.1", "https://charts.invalid"), true),
            (one("cache", "2.1.0", "@stable"), true),
            (one("cache", "^3", "https://charts.invalid"), false),
            (one("cache", "~2.1", "https://other.invalid"), false),
            (one("queue", "~2.1", "https://charts.invalid"), false),
            (Vec::new(), false),
        ];
        for (required, fits) in cases {
            assert_eq!(locked(&required, lock.clone()).ok(), fits.then(|| lock.clone()), "{required:?}");
        }
    }
}
