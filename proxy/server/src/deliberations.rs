//! Sees deliberations through: tells the operator of each start and end, and writes the notes.
//!
//! Every host does this for every room, and the ledger hands each start and end to one of them.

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
        // Only the pause gives way to a drain, since a notice that is taken must be told.
        while shutdown.until_drain(pause()).await.is_some() {
            for room in config.snapshot().rules.rooms() {
                self.announce(&room.name).await;
            }
        }
    }

    /// Ends what is open in `room` with no choice, for every host.
    pub(crate) async fn stop(&self, room: &Room) {
        let forum = Forum::new(&self.storage.keyer, &room.name);
        if let Err(error) = self
            .storage
            .transact_as(Purpose::Order, forum.scope(), |ledger| forum.stop(ledger))
            .await
        {
            tracing::warn!("cannot stop the deliberation in {}: {error}", room.name);
        }
        self.announce(&room.name).await;
    }

    pub(crate) async fn announce(&self, room: &str) {
        let forum = Forum::new(&self.storage.keyer, room);
        let taken = self.storage.transact(forum.scope(), |ledger| forum.take_notices(ledger));
        // What a failing store did not hand out is still there for the next poll.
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
            // With the time, as a store that was emptied counts from 1 again.
            let topic = format!("deliberation/{room}/{number}/{}/{event}", opened.0);
            self.alerts.tell_operator(topic, text);
            tracing::info!("the {event} of deliberation {number} in {room} is announced");
        }
    }

    /// The name of its notes in this host's state folder, which are written if they are not there.
    pub(crate) async fn save_notes(&self, room: &str, ended: &Deliberation) -> Option<String> {
        let (stem, markdown) = (ended.notes_stem(), ended.notes(room)?);
        let folder = self.state_dir.notes();
        let saved =
            tokio::task::spawn_blocking(move || folder.save(&stem, &markdown)).await.ok()?;
        saved.inspect_err(|error| tracing::warn!("a deliberation has no notes here: {error}")).ok()
    }
}
