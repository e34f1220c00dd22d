//! `trueup diff`. The server merges, renders and masks; this shows its report.

mod markdown;
mod report;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use console::Style;
use report::Report;
use serde::Deserialize;

use crate::Client;
use crate::api::Route;
use crate::input::Switch;
use crate::output::{Format, Text};

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// The Git repository, by any of its URLs
    #[arg(long, value_name = "URL")]
    repo: String,
    /// What to merge: a branch, a tag, a commit, or a ref such as refs/pull/7/head
    #[arg(long, value_name = "REF")]
    revision: String,
    /// The branch to merge into [default: the repository's default branch]
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    /// With =false, exit 0 even if there are differences
    #[arg(long, switch = "true")]
    exit_code: Option<bool>,
    /// Give up after this many seconds, which also stops the server's work
    #[arg(long, value_name = "SECONDS", default_value_t = 600, value_parser = clap::value_parser!(u64).range(1..=600))]
    timeout: u64,
}

impl Flags {
    pub(crate) async fn run(self, Client { api, out }: &Client) -> Result<ExitCode> {
        let route = Route::to(&["preview"]).with("repo", [&self.repo]).with("revision", [&self.revision]);
        let answer = tokio::time::timeout(Duration::from_secs(self.timeout), api.get(route.with("into", &self.into)));
        let answer =
            answer.await.map_err(|_| anyhow!("the preview has not ended within --timeout {}", self.timeout))??;
        let report = Report::deserialize(&answer).context("cannot read the server's report")?;
        out.show(&answer, |text| match out.format {
            Format::Markdown => text.line(&markdown::of(&report, &self.revision)),
            _ => describe(text, &report),
        })?;
        let failures = report.remarks().filter(|remark| remark.is_error).count();
        anyhow::ensure!(failures == 0, "the report is not complete: it names {failures} that could not be previewed");
        Ok(ExitCode::from(u8::from(!report.applications.is_empty() && self.exit_code != Some(false))))
    }
}

fn describe(text: &mut Text, report: &Report) {
    for group in report.groups() {
        for (app, object) in &group {
            text.heading(&format!("{app}: {} ({})", object.title(), object.verdict()));
        }
        group.iter().take(1).for_each(|(_, object)| text.diff(&object.diff));
    }
    let rows = report.applications.iter().map(|app| [app.name.clone(), app.verdict(), app.counts(), app.flags()]);
    text.table(["APPLICATION", "CHANGE", "OBJECTS", "FLAGS"], rows);
    for remark in report.remarks() {
        let (style, label) =
            if remark.is_error { (Style::new().red(), "error") } else { (Style::new().yellow(), "warning") };
        let about = if remark.about.is_empty() { String::new() } else { format!("{}: ", remark.about) };
        text.styled(&style, &format!("{label}: {about}{}", remark.message));
    }
    text.line(&report.summary());
}
