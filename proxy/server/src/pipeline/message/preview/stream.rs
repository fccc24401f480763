//! A stream's pieces cannot be changed later, so its tail is cut off and sent with the next piece.

use outwarden_rules::checks::preview::{cut, is_empty};
use outwarden_rules::conversation::{Intent, Plan};
use outwarden_rules::{Act, Chat, Message, Outcome, Receipt, Role, Splice, Text, Verdict};
use outwarden_wire::Rewritten;

use super::registry::{Held, Locked};
use super::{Preview, rewritten};
use crate::guard::{Judged, Unwritable};
use crate::limits;
use crate::pipeline::message::client::Delivery;

impl Preview<'_> {
    pub(super) async fn send_piece(
        &mut self,
        judged: &Judged<'_>,
        intent: &Intent<'_>,
        plan: &Plan,
        verdict: &mut Verdict,
    ) -> Result<Delivery, Unwritable> {
        let (client, sent, repaired) = (self.client, self.message(), &*judged.repair.message);
        let mut piece = repaired.clone();
        let is_masked =
            judged.repair.changes_anything() && self.ends(judged, sent).completes_value();
        if !is_masked && let Some(failed) = self.put_tail_first(&mut piece).await {
            return Ok(failed);
        }
        let length = if self.may_cut(plan) { self.ends(judged, repaired).tail_length() } else { 0 };
        let tail = cut(&mut piece, length);

        let id = plan.targets.first();
        let delivery = if tail.is_some() && plan.act == Act::Append && is_empty(&piece) {
            let response = client.accept(intent.chat(), sent.targets.first().map(String::as_str));
            Delivery::new(Outcome::Delivered(Receipt::of(id.cloned())), response)
        } else if piece.texts.iter().map(Text::raw).eq(repaired.texts.iter().map(Text::raw)) {
            client.send_planned(&judged.repair, intent, plan, verdict).await?
        } else {
            client.send_planned(&rewritten(filled(piece)), intent, plan, verdict).await?
        };

        let receipt = match &delivery.outcome {
            Outcome::Delivered(receipt) => receipt,
            Outcome::Unknown => &Receipt::default(),
            // Its sender will try again, so the earlier tail is still needed.
            _ => return Ok(delivery),
        };
        self.earlier.iter_mut().for_each(Locked::cancel);
        let (chat, id) =
            (receipt.chat.as_ref().unwrap_or(&sent.chat), id.or(receipt.message_id.as_ref()));
        if let (Some(text), Some(id)) = (tail, id)
            && let Some(Rewritten { head, body }) = self.append(chat, id, &text)
        {
            let append = Box::new((head, client.request.plain.assemble(body)));
            let name = sent.targets.first().unwrap_or(id);
            self.hold((chat, name), Held::Tail { text, append }, limits::HOLD_BACK_PREVIEW);
        }
        Ok(delivery)
    }

    /// Joins the earlier tail to `piece`, or else sends it. Returns a failure that may pass.
    async fn put_tail_first(&mut self, piece: &mut Message) -> Option<Delivery> {
        let earlier = self.earlier.as_mut()?;
        let Held::Tail { text: tail, append } = earlier.held.as_ref()? else { return None };
        let has_room =
            |text: &Text| text.limit.is_none_or(|it| tail.len() + text.raw().len() <= it.max);
        if let Some(first) =
            piece.texts.first_mut().filter(|it| it.role == Role::Body && has_room(it))
        {
            first.edit(&[Splice::new(0..0, tail)]);
            return None;
        }
        let delivery = self.client.deliver(append.0.clone(), append.1.clone()).await;
        if delivery.retry_after().is_some() && !delivery.outcome.is_in_doubt() {
            return Some(delivery);
        }
        earlier.cancel();
        None
    }

    /// Where hosts share a store, the next piece may go through one that does not have the tail.
    fn may_cut(&self, plan: &Plan) -> bool {
        let id = plan.targets.first().map_or("", String::as_str);
        self.client.exchange.pipeline.storage.store.shared().is_none()
            && self.append(&self.message().chat, id, "").is_some()
    }

    fn append(&self, chat: &Chat, id: &str, text: &str) -> Option<Rewritten> {
        let request = self.client.request;
        self.client.api.append(&request.envelope, &request.head, chat, id, text)
    }
}

/// With a zero-width space for an empty text, which the channel may refuse.
fn filled(mut piece: Message) -> Message {
    for text in piece.texts.iter_mut().filter(|it| it.role == Role::Body && it.raw().is_empty()) {
        text.edit(&[Splice::new(0..0, "\u{200b}")]);
    }
    piece
}
