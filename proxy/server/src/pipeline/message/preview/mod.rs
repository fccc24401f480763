//! Holds back the end of a message while it may still grow into a card number or a key.
//!
//! Little on the wire tells a preview from a final text. So whatever is held back is released by a
//! request of our own, unless the sender goes on first. The rules know the message by its whole text.

mod registry;
mod release;
mod stream;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use outwarden_rules::checks::Repair;
use outwarden_rules::checks::preview::Ends;
use outwarden_rules::conversation::{Intent, Plan};
use outwarden_rules::{Act, Chat, Message, Outcome, Verdict};
use tokio::time::timeout;

pub(super) use self::registry::Registry;
use self::registry::{Entry, Held, Locked, MessageId};
use super::client::{ChannelClient, Delivery};
use crate::guard::{Judged, Unwritable};
use crate::limits;

/// One request's part in that.
pub(super) struct Preview<'a> {
    client: ChannelClient<'a>,
    /// What an earlier request holds back of the same message.
    earlier: Option<Locked>,
    own: Option<Box<Own>>,
}

/// What this request holds back.
struct Own {
    id: MessageId,
    entry: Arc<Entry>,
    wait: Duration,
}

impl<'a> Preview<'a> {
    /// Keeps what is held back of the same message from being released during this request.
    pub(super) async fn begin(client: ChannelClient<'a>) -> Self {
        let mut preview = Self { client, earlier: None, own: None };
        let message = preview.message();
        if let (Act::Edit | Act::Append | Act::Delete, Some(id)) =
            (message.act, message.targets.first())
        {
            let (registry, id) = (preview.registry(), MessageId::new(message, &message.chat, id));
            if message.act != Act::Edit || message.replaces.text {
                preview.earlier = Box::pin(registry.lock(&id)).await;
            } else if let Some(entry) = registry.get(&id) {
                // Released later, it would put the old buttons back.
                entry.due.cancel();
                let _ = Box::pin(timeout(limits::HOLD_BACK, entry.done.cancelled())).await;
            }
        }
        preview
    }

    /// Sends the request as planned, less what must be held back.
    pub(super) async fn send(
        &mut self,
        judged: &Judged<'_>,
        intent: &Intent<'_>,
        plan: &Plan,
        verdict: &mut Verdict,
    ) -> Result<Delivery, Unwritable> {
        let (client, message) = (self.client, self.message());
        if matches!(message.act, Act::Open | Act::Append) {
            return Box::pin(self.send_piece(judged, intent, plan, verdict)).await;
        }
        let ends = self.ends(judged, &judged.repair.message);
        let crossed_out = ends.crossed_out().filter(|_| self.can_release(&judged.repair, plan));
        let crossed_out = crossed_out.map(|message| Box::new(rewritten(message)));
        let repair = crossed_out.as_deref().unwrap_or(&judged.repair);
        let delivery = client.send_planned(repair, intent, plan, verdict).await?;

        let replaced = self.earlier.as_mut().filter(|_| plan.act == message.act);
        let replaced = replaced.map(Locked::cancel).is_some();
        let id = match &delivery.outcome {
            _ if crossed_out.is_none() || plan.act == Act::Draft => return Ok(delivery),
            Outcome::Delivered(receipt) if plan.act == Act::Send => receipt.message_id.as_ref(),
            Outcome::Delivered(_) => plan.targets.first(),
            // It may have been refused for saying what the chat shows already.
            _ if replaced => plan.targets.first(),
            _ => return Ok(delivery),
        };
        let wait = if ends.is_preview() { limits::HOLD_BACK_PREVIEW } else { limits::HOLD_BACK };
        if let Some(id) = id {
            let name = message.targets.first().unwrap_or(id);
            self.hold((&message.chat, name), Held::CrossedOut { id: id.clone() }, wait);
        }
        Ok(delivery)
    }

    /// Lets the next request go on. If this one was refused, it may have shown what the earlier
    /// one's end was the start of, which is then never released.
    pub(super) fn end(&mut self, judged: &Judged<'_>, is_refused: bool) {
        let message = self.message();
        if let Some(mut earlier) = self.earlier.take()
            && is_refused
            && self.ends(judged, message).completes_value()
        {
            earlier.cancel();
        }
    }

    pub(super) fn holds_anything(&self) -> bool {
        self.own.is_some()
    }

    fn can_release(&self, repair: &Repair<'_>, plan: &Plan) -> bool {
        let as_edit = || self.client.written_as(Act::Edit, Some("1")).is_ok();
        repair.split.is_none()
            && match plan.act {
                // Its text follows as a send.
                Act::Draft => true,
                Act::Edit => !plan.targets.is_empty(),
                // Where a chat has only a name, as a webhook's has, a message may get no id.
                Act::Send => !self.message().chat.alias && as_edit(),
                _ => false,
            }
    }

    fn hold(&mut self, (chat, id): (&Chat, &str), held: Held, wait: Duration) {
        let id = MessageId::new(self.message(), chat, id);
        let entry = self.registry().insert(id.clone(), held);
        self.own = Some(Box::new(Own { id, entry, wait }));
    }

    fn ends<'e>(&self, judged: &'e Judged<'_>, message: &'e Message) -> Ends<'e>
    where
        'a: 'e,
    {
        let secrets = &self.client.exchange.config.secrets;
        Ends { message, policy: judged.policy, secrets, earlier: &judged.earlier }
    }

    fn message(&self) -> &'a Message {
        &self.client.request.envelope.message
    }

    fn registry(&self) -> &'a Registry {
        &self.client.exchange.pipeline.cache.previews
    }
}

fn rewritten(message: Message) -> Repair<'static> {
    Repair { message: Cow::Owned(message), split: None, is_empty: false, notice: None }
}
