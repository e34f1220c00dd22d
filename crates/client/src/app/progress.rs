//! Tells what is new in a sync since it was last seen, under a heading for each phase and wave.

use std::collections::HashMap;

use console::Style;
use trueup_model::{Application, Phase, ResourceResult, SyncPhase};
use trueup_object::ObjectKey;

use crate::output::Text;

/// What the controller says between steps, which tells nothing.
const BUSY: &str = "one or more tasks are running";

#[derive(Default)]
pub(super) struct Progress {
    told: HashMap<(ObjectKey, Option<SyncPhase>), String>,
    /// Remembered, since a pruned object leaves the status.
    waves: HashMap<ObjectKey, i64>,
    heading: String,
    message: String,
    retries: i64,
}

impl Progress {
    pub(super) fn news(&mut self, app: &Application) -> Text {
        let mut text = Text::default();
        self.waves.extend(app.status.resources.iter().map(|resource| (resource.key(), resource.sync_wave)));
        let Some(state) = &app.status.operation_state else { return text };
        if state.retry_count > self.retries {
            self.retries = state.retry_count;
            self.told.clear();
            self.heading.clear();
            text.styled(&Style::new().yellow(), &format!("Retry {}", state.retry_count));
        }
        for result in state.sync_result.iter().flat_map(|result| &result.resources) {
            let verdict = verdict(result);
            if self.told.insert((result.key(), result.sync_phase), verdict.clone()).as_ref() == Some(&verdict) {
                continue;
            }
            let phase = result.sync_phase.unwrap_or(SyncPhase::Sync);
            let heading = match self.waves.get(&result.key()) {
                Some(wave) => format!("{phase:?}, wave {wave}"),
                None => format!("{phase:?}"),
            };
            if heading != self.heading {
                text.styled(&Style::new().bold(), &heading);
                self.heading = heading;
            }
            text.row(["", &verdict, &format!("{}/{}", result.kind, result.name), &result.message], [0, 12, 28, 0]);
        }
        if !state.phase.is_finished() && !["", BUSY, &self.message].contains(&state.message.as_str()) {
            text.styled(&Style::new().dim(), &format!("  {}", state.message));
            state.message.clone_into(&mut self.message);
        }
        text
    }
}

fn verdict(result: &ResourceResult) -> String {
    match (result.hook_type, result.hook_phase, result.status) {
        (None, Some(Phase::Failed | Phase::Error), _) => "Failed".to_owned(),
        (None, _, Some(code)) => format!("{code:?}"),
        (_, phase, _) => format!("{:?}", phase.unwrap_or_default()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn each_step_is_told_once_under_its_wave() {
        let app = |names: &[&str]| {
            let result = |name| json!({"group": "", "version": "v1", "kind": "Map", "namespace": "", "name": name, "status": "Synced"});
            let app = json!({"metadata": {}, "spec": {"project": "", "destination": {}}, "status": {
                "resources": [{"kind": "Map", "name": "a"}, {"kind": "Map", "name": "b", "syncWave": 2}],
                "operationState": {
                    "operation": {}, "phase": "Running", "startedAt": "2026-01-01T00:00:00Z", "message": "waiting",
                    "syncResult": {"revision": "", "resources": names.iter().map(result).collect::<Value>()},
                },
            }});
            serde_json::from_value(app).unwrap()
        };
        let mut progress = Progress::default();
        assert_eq!(progress.news(&app(&["a"])).plain(), "Sync, wave 0\n  Synced        Map/a\n  waiting\n");
        assert_eq!(progress.news(&app(&["a"])).plain(), "");
        assert_eq!(progress.news(&app(&["a", "b"])).plain(), "Sync, wave 2\n  Synced        Map/b\n");
    }
}
