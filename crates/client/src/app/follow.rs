//! Follows one Application as it changes, through restarts of the server.

use std::time::Duration;

use anyhow::{Result, anyhow};
use reqwest::StatusCode;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::select::{App, AppName};
use super::status;
use crate::api::{Api, Failure, Route, Stream};
use crate::output::remark;

/// A watch that is silent for this long may be dead, so it is opened again.
const SILENCE: Duration = Duration::from_secs(30);
const RETRY_EVERY: Duration = Duration::from_secs(1);
const RETRIES: usize = 120;

#[derive(clap::Args)]
pub(super) struct Patience {
    /// Give up after this many seconds; 0 is never
    #[arg(long, default_value_t = 0, value_name = "SECONDS")]
    timeout: u32,
}

impl Patience {
    pub(super) fn deadline(&self) -> Option<Instant> {
        (self.timeout > 0).then(|| Instant::now() + Duration::from_secs(self.timeout.into()))
    }
}

pub(super) struct Follower<'a> {
    api: &'a Api,
    deadline: Option<Instant>,
    watch: Option<Stream<'a>>,
    /// The newest state seen. It never goes back, even if the watch is served from a cache that lags.
    pub(super) app: App,
}

enum News {
    Changed,
    Deleted,
    Nothing,
}

impl<'a> Follower<'a> {
    pub(super) fn new(api: &'a Api, app: App, deadline: Option<Instant>) -> Self {
        Self { api, deadline, watch: None, app }
    }

    pub(super) async fn changed(&mut self) -> Result<()> {
        if self.advance().await? { Ok(()) } else { Err(anyhow!("{} has been deleted", self.app.typed.metadata.name)) }
    }

    pub(super) async fn deleted(mut self) -> Result<()> {
        while self.advance().await? {}
        Ok(())
    }

    /// False once the app is gone.
    async fn advance(&mut self) -> Result<bool> {
        let Some(deadline) = self.deadline else { return self.persist().await };
        timeout_at(deadline, self.persist()).await.unwrap_or_else(|_| Err(self.timed_out()))
    }

    fn timed_out(&self) -> anyhow::Error {
        let mut lines = vec![format!("timed out: {}", status::standing(&self.app.whole))];
        let running = self.app.typed.status.operation_state.as_ref().filter(|state| !state.phase.is_finished());
        lines.extend(
            running.map(|state| format!("Its sync goes on, until `trueup app terminate-op`: {}", state.message)),
        );
        lines.extend(status::conditions(&self.app.whole).map(|condition| condition.join(": ")));
        lines.push(format!("`trueup app get {}` shows more.", AppName::of(&self.app.whole)));
        anyhow!(lines.join("\n"))
    }

    async fn persist(&mut self) -> Result<bool> {
        let mut failures = 0;
        loop {
            match timeout(SILENCE, self.listen()).await {
                Ok(Ok(News::Changed)) => return Ok(true),
                Ok(Ok(News::Deleted)) => return Ok(false),
                Ok(Ok(News::Nothing)) => failures = 0,
                Ok(Err(error)) if failures < RETRIES && Failure::may_pass(&error) => {
                    if failures == 0 {
                        remark("Lost the server; trying again.");
                    }
                    (self.watch, failures) = (None, failures + 1);
                    sleep(RETRY_EVERY).await;
                }
                Ok(Err(error)) => return Err(error),
                Err(_) => self.watch = None,
            }
        }
    }

    async fn listen(&mut self) -> Result<News> {
        let Some(watch) = &mut self.watch else { return self.open().await };
        let Some(mut event) = watch.next().await? else {
            self.watch = None;
            sleep(RETRY_EVERY).await;
            return Ok(News::Nothing);
        };
        let app = App::read(event.get_mut("application").map(serde_json::Value::take).unwrap_or_default())?;
        let is_ours = app.typed.metadata.uid == self.app.typed.metadata.uid;
        Ok(match is_ours {
            true if event["type"] == "DELETED" => News::Deleted,
            true => self.note(app),
            false => News::Nothing,
        })
    }

    /// The app is read after the watch has opened, since a watch says nothing of an app that has already gone.
    async fn open(&mut self) -> Result<News> {
        let name = AppName::of(&self.app.whole);
        let route =
            Route::to(&["stream", "applications"]).with("name", [&name.name]).with("appNamespace", &name.namespace);
        self.watch = Some(self.api.stream(route).await?);
        // With its project named, a missing app is told from a forbidden one.
        match self.api.get(name.route(None).with("project", [self.app.typed.spec.project_name()])).await {
            Ok(app) if app["metadata"]["uid"] == self.app.typed.metadata.uid => Ok(self.note(App::read(app)?)),
            Err(error) if Failure::status(&error) != Some(StatusCode::NOT_FOUND) => Err(error),
            _ => Ok(News::Deleted),
        }
    }

    fn note(&mut self, app: App) -> News {
        let version = |app: &App| app.typed.metadata.resource_version.parse::<u64>().ok();
        if version(&app).zip(version(&self.app)).is_some_and(|(new, known)| new <= known) {
            return News::Nothing;
        }
        self.app = app;
        News::Changed
    }
}
