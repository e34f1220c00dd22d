//! Starts a worker for each set in this process's share, and passes on the news that concerns it.

use std::{collections::HashMap, sync::Arc};

use tokio::time::Instant;
use trueup_model::AppKey;
use trueup_store::{AppChange, StoredApp};

use crate::{
    Fleet,
    mailbox::{Doubt, Mailbox},
    worker,
};

pub(crate) async fn run(fleet: Fleet) {
    let (store, mut moves) = (fleet.store(), fleet.0.engine.services().sources.moves());
    let (mut config, mut share) = (store.config(), store.share().view());
    // Begins again whenever it has fallen behind.
    loop {
        let ((apps, mut app_changes), (sets, mut set_changes)) = (store.watch_apps(), store.watch_sets());
        let mut owners: HashMap<_, _> =
            apps.into_iter().filter_map(|app| Some((app.key.clone(), app.set_key()?))).collect();
        sets.into_iter().for_each(|set| fleet.attend_to(&set.key));
        for mailbox in fleet.0.mailboxes.read().values() {
            mailbox.changed.lock().is_incomplete = true;
            mailbox.wake();
        }
        loop {
            tokio::select! {
                change = app_changes.recv() => {
                    let Ok((change, app)) = change else { break };
                    fleet.pass_on(change, &app, &mut owners);
                }
                change = set_changes.recv() => {
                    let Ok((_, set)) = change else { break };
                    fleet.attend_to(&set.key);
                }
                // One that is missed is made up for by the next poll.
                moved = moves.recv() => if let Ok((repository, since)) = moved {
                    fleet.doubt_all(&Doubt::Moved(repository), Instant::from_std(since));
                },
                Ok(()) = share.changed() => store.sets().iter().for_each(|set| fleet.attend_to(&set.key)),
                Ok(()) = config.changed() => fleet.0.mailboxes.read().values().for_each(|mailbox| mailbox.wake()),
            }
        }
    }
}

impl Fleet {
    fn attend_to(&self, set: &AppKey) {
        let (store, mut mailboxes) = (self.store(), self.0.mailboxes.write());
        if let Some(mailbox) = mailboxes.get(set) {
            mailbox.wake();
        } else if let Some(claim) = store.set(set).and_then(|set| store.share().claim(set.slot())) {
            let mailbox = Arc::new(Mailbox::new());
            mailbox.wake();
            mailboxes.insert(set.clone(), mailbox.clone());
            tokio::spawn(worker::run(self.clone(), set.clone(), mailbox, claim));
        }
    }

    /// For a worker that has ended. The set or its slot may have come back meanwhile.
    pub(crate) fn dismiss(&self, set: &AppKey) {
        self.0.mailboxes.write().remove(set);
        self.attend_to(set);
    }

    /// To the app's set, and to the one that it had before.
    fn pass_on(&self, change: AppChange, app: &StoredApp, owners: &mut HashMap<AppKey, AppKey>) {
        let owner = app.set_key();
        let before = match owner.clone().filter(|_| change != AppChange::Deleted) {
            Some(owner) => owners.insert(app.key.clone(), owner),
            None => owners.remove(&app.key),
        };
        for set in owner.iter().chain(before.iter().filter(|before| Some(*before) != owner.as_ref())) {
            self.mailbox(set).iter().for_each(|mailbox| mailbox.app_changed(&app.key.name));
        }
    }
}
