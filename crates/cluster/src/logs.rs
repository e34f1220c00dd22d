//! Reading a container's log.

use futures::{Stream, StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use tokio_util::{
    codec::{AnyDelimiterCodec, FramedRead},
    io::StreamReader,
};

use crate::{ApiError, Cluster, Resource, client::Call, resource::escaped, verbs::object_path};

const LONGEST_LINE: usize = 1 << 20;

impl Cluster {
    /// The lines of a log. `options` are the API server's, such as `container` and `follow`.
    pub async fn pod_log(
        &self,
        namespace: &str,
        pod: &str,
        options: &[(&str, String)],
    ) -> Result<impl Stream<Item = Result<String, ApiError>> + use<>, ApiError> {
        let query: Vec<_> = options.iter().map(|(name, value)| format!("{name}={}", escaped(value))).collect();
        let pod = object_path(&Resource::of("v1", "Pod", "pods", true), namespace, pod)?;
        let body = self.open(Call { accept: "*/*", ..Call::get(&format!("{pod}/log?{}", query.join("&"))) }).await?;
        let reader = StreamReader::new(body.into_data_stream().map_err(std::io::Error::other));
        let lines =
            FramedRead::new(reader, AnyDelimiterCodec::new_with_max_length(vec![b'\n'], Vec::new(), LONGEST_LINE));
        Ok(lines.map(|line| match line {
            Ok(line) => Ok(String::from_utf8_lossy(&line).into_owned()),
            Err(error) => Err(ApiError::Unreadable(error.to_string())),
        }))
    }
}
