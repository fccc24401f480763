//! Sends the parts of a split message, in order and at the channel's pace.

use outwarden_rules::checks::Split;
use outwarden_rules::conversation::PartState;
use outwarden_rules::{Outcome, Receipt};
use outwarden_wire::{Amendment, Part};
use tokio::time::Instant;

use super::client::Delivery;
use super::dispatch::Dispatch;
use crate::failure::Failure;
use crate::guard::Unwritable;
use crate::limits;

impl Dispatch<'_> {
    /// Stops at the first part that fails, whose response the caller then gets.
    pub(super) async fn parts(
        &mut self,
        whole: Amendment<'_>,
        split: &Split,
    ) -> Result<Delivery, Unwritable> {
        let (client, count, main) = (self.client, split.parts.len(), split.main());
        let write = |(index, content)| {
            let to =
                Amendment { part: Some(Part { text: split.text, content, index, count }), ..whole };
            Ok((client.rewritten(&to)?, to))
        };
        // All are written before any is sent, so that one that cannot be leaves nothing behind.
        let requests: Vec<_> =
            split.parts.iter().enumerate().map(write).collect::<Result<_, _>>()?;

        let give_up = Instant::now() + limits::SPLIT;
        let (mut states, mut main_delivery, mut has_begun) = (self.plan.parts.clone(), None, false);
        for (index, ((head, payload), to)) in requests.iter().enumerate() {
            if states[index] != PartState::Missing {
                continue;
            }
            let Some(time_left) = give_up.checked_duration_since(Instant::now()) else {
                return Ok(client.failed(&Failure::SplitTooSlow));
            };
            // A caller that does not retry would leave half a message, so that is worth a long wait.
            if has_begun || !self.gate.waits() {
                self.gate.allow(time_left);
            }
            let delivery = self.one(head, payload, to).await;
            (states[index], has_begun) = (delivery.part_state(), true);
            if !matches!(delivery.outcome, Outcome::Delivered(_)) {
                return Ok(delivery);
            }
            main_delivery = if index == main { Some(delivery) } else { main_delivery };
        }

        Ok(match (main_delivery, states.contains(&PartState::Unproven), states.swap_remove(main)) {
            (Some(delivery), false, _) => delivery,
            (None, false, PartState::Delivered(message_id)) => {
                let response = client.accept(self.intent.chat(), message_id.as_deref());
                Delivery::new(Outcome::Delivered(Receipt::of(message_id)), response)
            }
            _ => client.failed(&Failure::PartUnknown),
        })
    }
}

impl Delivery {
    pub(super) fn part_state(&self) -> PartState {
        match &self.outcome {
            Outcome::Delivered(receipt) => PartState::Delivered(receipt.message_id.clone()),
            Outcome::Unknown => PartState::Unproven,
            Outcome::Rejected | Outcome::NotSent | Outcome::Inconclusive => PartState::Missing,
        }
    }
}
