//! Settles what was under way when the process died.

use super::LateOutcome;
use super::fleet::Page;
use super::handle::Handle;
use super::lock::{Lock, State};
use super::pace::Marks;
use crate::Outcome;
use crate::ledger::{Entry, Key, Ledger, Record, Slot};

/// Whether a record belongs to a request that is under way.
pub fn is_unsettled(key: Key, entry: Entry<&[u8]>) -> bool {
    entry.read(key).is_some_and(|lock: Lock| lock.0.iter().any(|copy| copy.busy_until.is_some()))
        || entry
            .read(key)
            .is_some_and(|marks: Marks| marks.0.iter().any(|mark| mark.busy_until.is_some()))
        || entry.read(key).is_some_and(|handle: Handle| handle.moving_until.is_some())
        || entry.read(key).is_some_and(|page: Page| page.has_sends_under_way())
}

/// Ends the requests that hold the record at `key`, and returns the sends among them.
pub fn recover(key: Key, ledger: &mut Ledger<'_>) -> Vec<LateOutcome> {
    let mut late = Vec::new();
    change(key, ledger, |lock: &mut Lock| {
        lock.0.retain_mut(|copy| match (copy.busy_until.take(), &copy.state) {
            (None, _) | (_, State::Inconclusive { .. }) => true,
            (Some(_), State::Unproven { note, .. }) => {
                late.push(LateOutcome {
                    id: copy.owner,
                    note: note.clone(),
                    outcome: Outcome::Unknown,
                });
                true
            }
            // Its echo had come, or else it was being edited or deleted, and may be gone.
            (Some(_), State::Delivered { answered, .. }) => !answered,
        });
    });
    change(key, ledger, |marks: &mut Marks| {
        marks.0.iter_mut().for_each(|mark| mark.busy_until = None)
    });
    change(key, ledger, |handle: &mut Handle| handle.moving_until = None);
    change(key, ledger, |page: &mut Page| page.abandon(|_| true));
    late
}

/// The same for a ledger that others are using: it ends only the sends whose owner `is_dead`.
/// An edit or a delete does not say whose it is, and so is left to its deadline.
pub fn recover_sends(
    key: Key,
    is_dead: &impl Fn(u64) -> bool,
    ledger: &mut Ledger<'_>,
) -> Vec<LateOutcome> {
    let mut late = Vec::new();
    change(key, ledger, |lock: &mut Lock| {
        for copy in
            lock.0.iter_mut().filter(|copy| copy.busy_until.is_some() && is_dead(copy.owner))
        {
            match &copy.state {
                State::Unproven { note, .. } => late.push(LateOutcome {
                    id: copy.owner,
                    note: note.clone(),
                    outcome: Outcome::Unknown,
                }),
                State::Delivered { answered: false, .. } | State::Inconclusive { .. } => {}
                State::Delivered { answered: true, .. } => continue,
            }
            copy.busy_until = None;
        }
    });
    change(key, ledger, |marks: &mut Marks| {
        marks
            .0
            .iter_mut()
            .filter(|mark| is_dead(mark.owner))
            .for_each(|mark| mark.busy_until = None)
    });
    change(key, ledger, |page: &mut Page| page.abandon(is_dead));
    late
}

fn change<R: Record>(key: Key, ledger: &mut Ledger<'_>, change: impl FnOnce(&mut R)) {
    if let Some(slot) = Slot::at(key)
        && let Some(mut record) = ledger.get(slot)
    {
        change(&mut record);
        ledger.update(slot, &record);
    }
}
