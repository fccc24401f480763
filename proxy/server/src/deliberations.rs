//! Announces the start and end of each deliberation to the operator, and writes its notes.
//!
//! Every host polls every room, and the ledger gives each event to only one of them.

use std::sync::Arc;

use outwarden_rules::deliberation::{Deliberation, Forum, Notice};
use outwarden_rules::file::Room;
use outwarden_store::Purpose;

use crate::alerts::Alerts;
use crate::config::LiveConfig;
use crate::limits;
use crate::shutdown::Shutdown;
use crate::state_dir::StateDir;
use crate::storage::Storage;

pub(crate) struct Deliberations {
    pub(crate) storage: Arc<Storage>,
    pub(crate) alerts: Arc<Alerts>,
    pub(crate) state_dir: Arc<StateDir>,
}

impl Deliberations {
    /// Finishes the deliberations whose time runs out while nobody is asking.
    pub(crate) async fn watch(self: Arc<Self>, config: Arc<LiveConfig>, shutdown: Shutdown) {
        let pause = || tokio::time::sleep(limits::DELIBERATION_POLL);
        // A shutdown interrupts only the pause, since a notice that is taken must be announced.
        while shutdown.until_drain(pause()).await.is_some() {
            for room in config.snapshot().rules.rooms() {
                self.announce(&room.name).await;
            }
        }
    }

    /// Ends what is open in `room` with no choice, for every host.
    pub(crate) async fn stop(&self, room: &Room) {
        let forum = Forum::new(&self.storage.keyer, &room.name);
        let stop = self.storage.transact_as(Purpose::Order, forum.scope(), |it| forum.stop(it));
        if let Err(error) = stop.await {
            tracing::warn!("cannot stop the deliberation in {}: {error}", room.name);
        }
        self.announce(&room.name).await;
    }

    pub(crate) async fn announce(&self, room: &str) {
        let forum = Forum::new(&self.storage.keyer, room);
        let taken = self.storage.transact(forum.scope(), |ledger| forum.take_notices(ledger));
        // If the store fails, the notices are still there at the next poll.
        for notice in taken.await.unwrap_or_default() {
            let (deliberation, event, text) = match &notice {
                Notice::Opened(opened) => (opened, "start", opened.start_notice(room)),
                Notice::Ended(ended) => {
                    let mut text = ended.end_notice(room).unwrap_or_default();
                    let file = self.save_notes(room, ended).await;
                    text.extend(file.map(|file| format!(" The notes are in {file}.")));
                    (ended, "end", text)
                }
            };
            let Deliberation { number, opened, .. } = deliberation;
            // The topic includes the time, since an emptied store counts from 1 again.
            let topic = format!("deliberation/{room}/{number}/{}/{event}", opened.0);
            self.alerts.tell_operator(topic, text);
            tracing::info!("the {event} of deliberation {number} in {room} is announced");
        }
    }

    /// Writes the notes to this host's state folder if they are not there, and returns their name.
    pub(crate) async fn save_notes(&self, room: &str, ended: &Deliberation) -> Option<String> {
        let (stem, markdown) = (ended.notes_stem(), ended.notes(room)?);
        let folder = self.state_dir.notes();
        let saved =
            tokio::task::spawn_blocking(move || folder.save(&stem, &markdown)).await.ok()?;
        saved.inspect_err(|error| tracing::warn!("a deliberation has no notes here: {error}")).ok()
    }
}
