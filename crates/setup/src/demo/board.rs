//! Shows each change in how the apps stand, and the tour once they have settled.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use tokio::sync::watch;
use trueup_cluster::{Cluster, Event, Resource, Selection};
use trueup_model::Application;
use trueup_object::json;

use super::apps::{self, Report, Standing};
use super::tour::Tour;
use super::{NAMESPACE, say};

const PATIENCE: Duration = Duration::from_secs(45);
const STILL_WAITING: &str = "\nNot every app is Healthy yet. A LoadBalancer Service, an Ingress, a volume claim or an \
    operator's object never will be: nothing here provides for them.";

type Board = BTreeMap<String, (Application, Report)>;

/// `expected` is how many apps the demo made. Those may make more.
pub(super) async fn show(cluster: &Cluster, expected: usize, tour: &Tour) -> Infallible {
    let (board, mut changes) = watch::channel(Board::new());
    let selection = Selection::new(Resource::APPLICATIONS, NAMESPACE);
    let follow = cluster.follow(&selection, |event| board.send_modify(|board| note(board, event)));
    let invite = async {
        let settled = |board: &Board| {
            board.len() >= expected && board.values().all(|(_, report)| report.standing != Standing::UnderWay)
        };
        if tokio::time::timeout(PATIENCE, changes.wait_for(settled)).await.is_err() {
            say(STILL_WAITING);
        }
        say(&tour.text(changes.borrow().values().next().map(|(app, _)| app)));
    };
    tokio::join!(follow, invite).0
}

fn note(board: &mut Board, event: Event<'_>) {
    let (Event::Present(body) | Event::Deleted(body)) = event else { return };
    let app: Application = match json::parse(body) {
        Ok(app) => app,
        Err(error) => return say(&format!("  An Application cannot be read: {error}")),
    };
    let name = app.metadata.name.clone();
    if matches!(event, Event::Deleted(_)) {
        board.remove(&name);
        say(&format!("  {name:<10} deleted"));
    } else if let Some(report) = apps::report(&app) {
        let before = board.get(&name);
        if before.is_none_or(|(before, _)| before.status.operation_state != app.status.operation_state)
            && let Some(changes) = apps::changes(&app)
        {
            say(&changes);
        }
        if before.is_none_or(|(_, before)| before.text != report.text) {
            say(&report.text);
        }
        board.insert(name, (app, report));
    }
}
