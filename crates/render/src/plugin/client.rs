//! Calls to one plugin's socket.

use std::{error::Error as _, time::Duration};

use futures::stream;
use http::uri::PathAndQuery;
use prost::Message;
use tonic::{
    Code, Request, Response, Status,
    client::Grpc,
    transport::{Channel, Endpoint},
};
use tonic_prost::ProstCodec;

use super::{
    archive::Archive,
    protocol::{self, Chunk, Configuration, Header, Manifests, Part, Upload, Variable, Verdict},
    socket_of,
};
use crate::{
    error::{Cause, Failure, Result},
    job::Job,
    variables::Environment,
};

pub(super) struct Client {
    grpc: Grpc<Channel>,
    name: String,
    app_path: String,
    timeout: Duration,
}

impl Client {
    pub(super) async fn connect(job: &Job, name: &str) -> Result<Self> {
        let socket = socket_of(&job.settings().plugin_sockets, name);
        let unreachable =
            |_| Failure::unreachable(format_args!("plugin {name} does not answer at {}", socket.display()));
        let endpoint = Endpoint::from_shared(format!("unix:{}", socket.display())).map_err(unreachable)?;
        let channel = endpoint.connect_timeout(job.timeout()).connect().await.map_err(unreachable)?;
        Ok(Self {
            grpc: Grpc::new(channel).max_decoding_message_size(protocol::MAX_MESSAGE),
            name: name.to_owned(),
            app_path: if job.directory.is_empty() { ".".to_owned() } else { job.directory.clone() },
            timeout: job.timeout(),
        })
    }

    pub(super) async fn configuration(&mut self) -> Result<Configuration> {
        self.call(protocol::CHECK_CONFIGURATION, [()].into_iter()).await
    }

    pub(super) async fn claims(&mut self, archive: &Archive, environment: &Environment) -> Result<bool> {
        let verdict: Verdict = self.call(protocol::MATCH_REPOSITORY, self.upload(archive, environment)).await?;
        Ok(verdict.is_supported)
    }

    pub(super) async fn generate(&mut self, archive: &Archive, environment: &Environment) -> Result<Vec<String>> {
        let manifests: Manifests = self.call(protocol::GENERATE, self.upload(archive, environment)).await?;
        Ok(manifests.texts)
    }

    /// A chunk that cannot be read cuts it short, which the server notices by the checksum.
    fn upload(&self, archive: &Archive, environment: &Environment) -> Box<dyn Iterator<Item = Upload> + Send> {
        let header = Header {
            app_name: self.app_path.rsplit('/').next().unwrap_or_default().to_owned(),
            app_path: self.app_path.clone(),
            checksum: archive.checksum.clone(),
            size: archive.size.cast_signed(),
            environment: environment.iter().cloned().map(|(name, value)| Variable { name, value }).collect(),
        };
        let chunks = archive.chunks().map_while(Result::ok).map(|bytes| Part::Chunk(Chunk { bytes }));
        Box::new([Part::Header(header)].into_iter().chain(chunks).map(|part| Upload { part: Some(part) }))
    }

    async fn call<Sent: Message + 'static, Answer: Message + Default + 'static>(
        &mut self,
        method: &'static str,
        messages: impl Iterator<Item = Sent> + Send + 'static,
    ) -> Result<Answer> {
        let call = async {
            self.grpc.ready().await.map_err(|error| Status::unavailable(error.to_string()))?;
            let (request, path) = (Request::new(stream::iter(messages)), PathAndQuery::from_static(method));
            self.grpc.client_streaming(request, path, ProstCodec::default()).await.map(Response::into_inner)
        };
        let timed_out = Status::deadline_exceeded(format!("timed out after {:?}", self.timeout));
        tokio::time::timeout(self.timeout, call).await.unwrap_or(Err(timed_out)).map_err(|status| {
            let is_answer = status.code() == Code::Unknown && status.source().is_none();
            // Endless commands are the plugin's fault, but a discovery that timed out has not said no.
            let is_content = is_answer || (status.code() == Code::DeadlineExceeded && method == protocol::GENERATE);
            let cause = if is_content { Cause::Content } else { Cause::Unreachable };
            Failure { message: format!("plugin {}: {}", self.name, status.message()), cause }
        })
    }
}
