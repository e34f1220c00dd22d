//! What the plugin server does with a repository that it is sent.

use std::{
    fs::{self, Permissions},
    io::{self, BufReader, Seek},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use aws_lc_rs::digest::{Context, SHA256};
use flate2::read::GzDecoder;
use tokio::io::AsyncWriteExt;
use tonic::{Status, Streaming};
use trueup_object::{json, yaml};
use trueup_source::{
    archive::unpack_tar,
    program::{Program, ProgramError},
};

use super::{
    config::{Command, Config, Rule},
    protocol::{Announcement, Announcements, Configuration, Header, Manifests, Part, Upload, Verdict},
};
use crate::{error::Failure, lanes::blocking, paths, scratch::Scratch, secrets::Secrets};

/// Packed or unpacked.
const MAX_REPOSITORY: u64 = 8 << 30;

pub(super) struct Service {
    pub(super) config: Config,
    pub(super) work_dir: PathBuf,
    pub(super) timeout: Duration,
}

struct Received {
    scratch: Scratch,
    directory: String,
    header: Header,
}

/// A client takes the code `Unknown` for the plugin's own word, and any other for a call that went wrong.
fn fault(failure: Failure) -> Status {
    Status::internal(failure.message)
}

impl Service {
    pub(super) fn configuration(&self) -> Configuration {
        let wants_git_credentials = self.config.spec.provide_git_creds;
        Configuration { has_discovery: self.config.discovery().is_some(), wants_git_credentials }
    }

    pub(super) async fn claims(&self, upload: Streaming<Upload>) -> Result<Verdict, Status> {
        let received = self.receive(upload).await?;
        let is_supported = match self.config.discovery() {
            None => return Ok(Verdict::default()),
            Some(Rule::Command(command)) => {
                !matches!(&self.run("discover", command, &received).await?[..], b"" | b"\n")
            }
            Some(Rule::Glob(pattern)) => blocking(move || has_match(&received, &pattern)).await.map_err(fault)?,
        };
        Ok(Verdict { is_supported, has_discovery: true })
    }

    pub(super) async fn generate(&self, upload: Streaming<Upload>) -> Result<Manifests, Status> {
        let received = self.receive(upload).await?;
        self.run("init", &self.config.spec.init, &received).await?;
        let printed = self.run("generate", &self.config.spec.generate, &received).await?;
        // Unparsed, so that the client can name lines and notice traps.
        let text = yaml::text(&printed).map_err(|error| Status::unknown(format!("the output of generate: {error}")))?;
        Ok(Manifests { texts: vec![text.into_owned()] })
    }

    pub(super) async fn parameters(&self, upload: Streaming<Upload>) -> Result<Announcements, Status> {
        let (received, declared) = (self.receive(upload).await?, &self.config.spec.parameters);
        let mut parameters: Vec<Announcement> = Vec::new();
        if !declared.dynamic.command.is_empty() {
            let printed = self.run("parameters.dynamic", &declared.dynamic, &received).await?;
            parameters = json::parse(&printed)
                .map_err(|error| Status::unknown(format!("the output of parameters.dynamic: {error}")))?;
        }
        parameters.extend(declared.fixed.iter().cloned());
        Ok(Announcements { parameters })
    }

    async fn run(&self, step: &str, command: &Command, received: &Received) -> Result<Vec<u8>, Status> {
        let Some((program, arguments)) = command.command.split_first() else { return Ok(Vec::new()) };
        let variables = received.header.environment.iter().filter(|variable| !variable.name.is_empty());
        let program = Program::new(program, self.timeout)
            .args(arguments.iter().chain(&command.args))
            .current_dir(received.scratch.repository().join(&received.directory))
            .envs(variables.clone().map(|variable| (&variable.name, &variable.value)))
            .inherit_environment();
        let error = match program.run().await {
            Ok(output) => return Ok(output.stdout),
            Err(error) => error,
        };
        tracing::debug!(step, directory = received.directory, "a command failed");
        let (root, directory) = (received.scratch.repository(), received.directory.clone());
        let secrets = blocking(move || Ok(Secrets::of_files(&root, &root.join(directory)))).await.map_err(fault)?;
        let own = std::env::vars_os().filter_map(|(name, it)| name.into_string().ok().zip(it.into_string().ok()));
        let secrets = secrets.with(own).with(variables.map(|variable| (&variable.name, &variable.value)));
        let message = secrets.mask(&received.scratch.tidy(&format!("{step}: {error}")));
        Err(match error {
            ProgramError::TimedOut { .. } => Status::deadline_exceeded(message),
            ProgramError::Start { .. } | ProgramError::Failed { code: None, .. } => Status::internal(message),
            _ => Status::unknown(message),
        })
    }

    async fn receive(&self, mut upload: Streaming<Upload>) -> Result<Received, Status> {
        let Some(Upload { part: Some(Part::Header(header)) }) = upload.message().await? else {
            return Err(Status::invalid_argument("the upload does not start with its metadata"));
        };
        let directory = paths::join("", &header.app_path).map_err(fault)?;
        let scratch = Scratch::new(&self.work_dir)?;
        let mut file = tokio::fs::File::from_std(tempfile::tempfile_in(scratch.path())?);
        let (mut hash, mut size) = (Context::new(&SHA256), 0);
        while let Some(Upload { part: Some(Part::Chunk(chunk)) }) = upload.message().await? {
            size += chunk.bytes.len() as u64;
            if size > MAX_REPOSITORY {
                return Err(Status::resource_exhausted(format!("the repository exceeds {MAX_REPOSITORY} bytes")));
            }
            hash.update(&chunk.bytes);
            file.write_all(&chunk.bytes).await?;
        }
        if hex::encode(hash.finish()) != header.checksum {
            return Err(Status::data_loss("the repository does not match its checksum"));
        }
        file.flush().await?;
        let (mut file, keeps_modes) = (file.into_std().await, self.config.spec.preserve_file_mode);
        let unpack = move || {
            file.rewind()?;
            unpack_tar(GzDecoder::new(BufReader::new(file)), &scratch.repository(), MAX_REPOSITORY)?;
            if !keeps_modes {
                reset_modes(&scratch.repository())?;
            }
            Ok(Received { scratch, directory, header })
        };
        blocking(unpack).await.map_err(fault)
    }
}

/// A repository's files are executable only where the plugin trusts them to be.
fn reset_modes(root: &Path) -> io::Result<()> {
    let mut pending = vec![root.to_owned()];
    while let Some(directory) = pending.pop() {
        for entry in fs::read_dir(directory)? {
            let (about, path) = entry.and_then(|entry| Ok((entry.metadata()?, entry.path())))?;
            if about.is_dir() {
                pending.push(path);
            } else if about.is_file() && about.permissions().mode() & 0o111 != 0 {
                fs::set_permissions(path, Permissions::from_mode(0o644))?;
            }
        }
    }
    Ok(())
}

fn has_match(received: &Received, pattern: &str) -> Result<bool, Failure> {
    let Ok(pattern) = paths::join_glob(&received.directory, pattern.trim_start_matches('/')) else { return Ok(false) };
    let list = |directory: &str| {
        let entries = fs::read_dir(received.scratch.repository().join(directory)).into_iter().flatten().flatten();
        entries
            .map(|it| (it.file_name().to_string_lossy().into(), it.file_type().is_ok_and(|it| it.is_dir())))
            .collect()
    };
    Ok(!paths::glob(&pattern, list)?.is_empty())
}
