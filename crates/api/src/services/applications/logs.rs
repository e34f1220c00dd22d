//! The logs of an app's Pods, as one stream.

use std::time::Duration;

use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use trueup_cluster::Cluster;
use trueup_login::Resource;
use trueup_model::{AppKey, Time};
use trueup_object::{ObjectKey, SmolStr};

use super::{
    access::{self, AppRef},
    tree,
};
use crate::{ApiError, Call, Json, Replies};

/// How soon a quiet stream ends after its permission has gone.
const RECHECK: Duration = Duration::from_secs(1);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Query {
    #[serde(flatten)]
    app: AppRef,
    group: String,
    kind: String,
    namespace: String,
    resource_name: String,
    pod_name: String,
    container: String,
    since_seconds: i64,
    since_time: Option<Time>,
    until_time: String,
    tail_lines: i64,
    follow: bool,
    previous: bool,
    filter: String,
    match_case: bool,
}

impl Query {
    fn pattern(&self) -> ObjectKey {
        match self.pod_name.as_str() {
            "" => ObjectKey::new(&self.group, &self.kind, &self.namespace, &self.resource_name),
            pod => ObjectKey::new("", "Pod", &self.namespace, pod),
        }
    }

    fn options(&self) -> Vec<(&'static str, String)> {
        let positive = |number: i64| (number > 0).then(|| number.to_string());
        let options = [
            ("timestamps", Some(true.to_string())),
            ("follow", Some(self.follow.to_string())),
            ("previous", Some(self.previous.to_string())),
            ("container", Some(self.container.clone())),
            ("sinceSeconds", positive(self.since_seconds)),
            ("sinceTime", self.since_time.map(|time| time.to_string())),
            ("tailLines", positive(self.tail_lines)),
        ];
        options.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }

    /// A filter that starts with `!` keeps the lines that lack the rest.
    fn keeps(&self, line: &str) -> bool {
        let (wanted, text) = self.filter.strip_prefix('!').map_or((true, &*self.filter), |text| (false, text));
        let has =
            || if self.match_case { line.contains(text) } else { line.to_lowercase().contains(&text.to_lowercase()) };
        text.is_empty() || has() == wanted
    }
}

struct Line {
    pod: SmolStr,
    time: Timestamp,
    text: String,
}

impl Line {
    fn read(pod: &SmolStr, line: &str) -> Self {
        let stamped = line.split_once(' ').and_then(|(time, text)| Some((time.parse().ok()?, text)));
        let (time, text) = stamped.unwrap_or_else(|| (Timestamp::now(), line));
        Self { pod: pod.clone(), time, text: text.trim_end_matches('\r').to_owned() }
    }

    fn entry(&self, last: bool) -> Json {
        let (exact, time) = (self.time, Time::from(self.time));
        json!({"content": self.text, "timeStamp": time, "timeStampStr": exact, "podName": &*self.pod, "last": last})
            .into()
    }
}

type Lines = BoxStream<'static, Line>;

/// A log that cannot be read says so in a line of its own, and the other Pods' go on.
async fn lines_of(cluster: &Cluster, pod: ObjectKey, options: &[(&str, String)]) -> Lines {
    let lines = match cluster.pod_log(&pod.namespace, &pod.name, options).await {
        Ok(lines) => lines.boxed(),
        Err(error) => stream::iter([Err(error)]).boxed(),
    };
    lines.map(move |line| Line::read(&pod.name, &line.unwrap_or_else(|error| error.to_string()))).boxed()
}

/// For logs that end: each is in order already.
async fn by_time(logs: Vec<Lines>) -> Lines {
    let mut heads = Vec::new();
    for mut log in logs {
        heads.extend(log.next().await.map(|line| (line, log)));
    }
    let earliest = |mut heads: Vec<(Line, Lines)>| async {
        let (line, mut log) = heads.swap_remove((0..heads.len()).min_by_key(|place| heads[*place].0.time)?);
        heads.extend(log.next().await.map(|line| (line, log)));
        Some((line, heads))
    };
    stream::unfold(heads, earliest).boxed()
}

struct Reader {
    call: Call,
    app: AppKey,
    query: Query,
    until: Timestamp,
    lines: Lines,
}

pub(super) async fn follow(call: Call, query: Query) -> Result<Replies, ApiError> {
    let until = match query.until_time.as_str() {
        "" => Timestamp::MAX,
        text => text.parse().map_err(|_| ApiError::invalid("untilTime: expected an RFC 3339 time"))?,
    };
    let (app, inspection) = query.app.inspect(&call).await?;
    call.caller.require(Resource::Logs, trueup_login::action::GET, &access::object(&call.caller, &app))?;
    let (pattern, most) = (query.pattern(), call.config().settings.server.most_pod_logs);
    let pods = inspection.pods(|key| tree::matches(&pattern, key)).await?;
    if pods.len() > most {
        let message =
            format!("{} Pods match, and server.maxPodLogsToRender allows {most}: name a Pod or a workload", pods.len());
        return Err(ApiError::invalid(message));
    }
    let (cluster, options) = (inspection.cluster()?, query.options());
    let logs = futures::future::join_all(pods.into_iter().map(|pod| lines_of(&cluster, pod, &options))).await;
    let lines = if query.follow { stream::select_all(logs).boxed() } else { by_time(logs).await };
    let step = |reader: Option<Reader>| async {
        let mut reader = reader?;
        Some(match reader.next().await {
            Ok(Some(line)) => (Ok(line.entry(false)), Some(reader)),
            Ok(None) => (Ok(Line::read(&SmolStr::default(), "").entry(true)), None),
            Err(error) => (Err(error), None),
        })
    };
    Ok(stream::unfold(Some(Reader { call, app: app.key.clone(), query, until, lines }), step).boxed())
}

impl Reader {
    async fn next(&mut self) -> Result<Option<Line>, ApiError> {
        loop {
            let next = tokio::time::timeout(RECHECK, self.lines.next()).await;
            access::reopen(&mut self.call, &self.app, &[Resource::Logs])?;
            match next {
                Ok(Some(line)) if line.time > self.until => return Ok(None),
                Ok(Some(line)) if self.query.keeps(&line.text) => return Ok(Some(line)),
                Ok(None) => return Ok(None),
                Ok(Some(_)) | Err(_) => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn logs_are_merged_by_time_and_filtered() {
        let log = |pod: &'static str, lines: &'static [&str]| {
            stream::iter(lines).map(move |line| Line::read(&pod.into(), &format!("2026-01-01T00:00:0{line}"))).boxed()
        };
        let merged =
            by_time(vec![log("a", &["1Z one", "4Z Four\r"]), log("b", &[]), log("c", &["2.5Z two", "3Z three"])]).await;
        let texts: Vec<_> = merged.map(|line| line.text).collect().await;
        assert_eq!(texts, ["one", "two", "three", "Four"]);
        let kept = |filter: &str, match_case| {
            let query = Query { filter: filter.into(), match_case, ..Query::default() };
            texts.iter().filter(|text| query.keeps(text)).count()
        };
        assert_eq!([kept("", false), kept("fo", false), kept("fo", true), kept("!t", false)], [4, 1, 0, 2]);
    }
}
