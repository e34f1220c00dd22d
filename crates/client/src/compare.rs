//! `trueup app compare` and `trueup appset compare`.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::Value;
use trueup_object::ObjectExt;

use crate::Client;
use crate::api::{Api, Route};
use crate::input::qualified_name;
use crate::output::remark;

#[derive(clap::Args)]
pub(crate) struct Pair {
    /// NAME, or NAMESPACE/NAME
    #[arg(value_name = "A")]
    left: String,
    /// NAME, or NAMESPACE/NAME
    #[arg(value_name = "B")]
    right: String,
}

impl Pair {
    pub(crate) async fn apps(&self, Client { api, out }: &Client) -> Result<ExitCode> {
        let answer = self.ask(api, "applications", "appNamespace").await?;
        let objects = answer.list_at(&["resources"]);
        out.show(&answer, |text| {
            for object in objects {
                let place = match object.text_at(&["change"]) {
                    "added" => format!("only in {}", self.right),
                    "removed" => format!("only in {}", self.left),
                    _ => "differs".to_owned(),
                };
                text.heading(&format!("{} {} ({place})", object.kind(), object.text_at(&["name"])));
                text.diff(object.text_at(&["diff"]));
            }
        })?;
        Ok(verdict(objects.is_empty()))
    }

    pub(crate) async fn sets(&self, Client { api, out }: &Client) -> Result<ExitCode> {
        let answer = self.ask(api, "applicationsets", "appsetNamespace").await?;
        let diff = answer.text_at(&["diff"]);
        let lone = [(&self.left, answer.list_at(&["onlyLeft"])), (&self.right, answer.list_at(&["onlyRight"]))];
        out.show(&answer, |text| {
            if !diff.is_empty() {
                text.heading("generators and template");
                text.diff(diff);
            }
            for (set, apps) in lone.iter().filter(|(_, apps)| !apps.is_empty()) {
                text.heading(&format!("applications only in {set}"));
                apps.iter().for_each(|app| text.line(app.text_at(&[])));
            }
        })?;
        Ok(verdict(diff.is_empty() && lone.iter().all(|(_, apps)| apps.is_empty())))
    }

    async fn ask(&self, api: &Api, collection: &str, namespace_parameter: &'static str) -> Result<Value> {
        let (left, right) = (qualified_name(&self.left, None)?, qualified_name(&self.right, None)?);
        let route = Route::to(&[collection, &left.1, "compare"]).with(namespace_parameter, left.0);
        api.get(route.with("with", [right.1]).with("withNamespace", right.0)).await
    }
}

fn verdict(are_alike: bool) -> ExitCode {
    if are_alike {
        remark("They are alike.");
    }
    ExitCode::from(u8::from(!are_alike))
}
