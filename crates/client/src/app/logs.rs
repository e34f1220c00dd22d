//! `trueup app logs`.

use anyhow::{Result, bail};
use trueup_object::{ObjectExt, yaml};

use super::select::One;
use crate::Client;
use crate::output::Format;

#[derive(clap::Args)]
pub(crate) struct Logs {
    #[command(flatten)]
    app: One,
    /// Keep printing new lines
    #[arg(short, long)]
    follow: bool,
    /// Only this many of each Pod's last lines
    #[arg(long, value_name = "LINES")]
    tail: Option<u32>,
    /// Only lines that are this recent
    #[arg(long, value_name = "SECONDS")]
    since_seconds: Option<u32>,
    /// Only lines up to this RFC 3339 time
    #[arg(long, value_name = "TIME")]
    until_time: Option<jiff::Timestamp>,
    /// Only lines with this text, or without it if it starts with `!`
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Make the filter tell capitals from small letters
    #[arg(short, long, requires = "filter")]
    match_case: bool,
    /// The container, in Pods that have several
    #[arg(short, long)]
    container: Option<String>,
    /// The container's run before its last restart
    #[arg(short, long)]
    previous: bool,
    /// Only the Pods of objects in this API group
    #[arg(long)]
    group: Option<String>,
    /// Only the Pods of objects of this kind
    #[arg(long)]
    kind: Option<String>,
    /// Only the Pods of objects with this name
    #[arg(long)]
    name: Option<String>,
    /// Only the Pods in this namespace
    #[arg(long)]
    namespace: Option<String>,
}

impl Logs {
    pub(super) async fn run(self, Client { api, out }: &Client) -> Result<()> {
        let route = (self.app.name()?.route(Some("logs")))
            .with("follow", [self.follow])
            .with("tailLines", self.tail)
            .with("sinceSeconds", self.since_seconds)
            .with("untilTime", self.until_time)
            .with("filter", self.filter)
            .with("matchCase", [self.match_case])
            .with("container", self.container)
            .with("previous", [self.previous])
            .with("group", self.group)
            .with("kind", self.kind)
            .with("resourceName", self.name)
            .with("namespace", self.namespace);
        let mut entries = api.stream(route).await?;
        let mut has_started = false;
        while !out.is_closed() {
            let entry = match entries.next().await? {
                Some(entry) if entry["last"] != true => entry,
                None if has_started => bail!("the server cut the logs short: run the command again"),
                // An app without Pods sends nothing at all.
                _ => break,
            };
            has_started = true;
            let line = match out.format {
                Format::Json => entry.to_string(),
                Format::Yaml => format!("---\n{}", yaml::write(&entry)),
                _ => entry.text_at(&["content"]).to_owned(),
            };
            out.text(&line.into())?;
        }
        Ok(())
    }
}
