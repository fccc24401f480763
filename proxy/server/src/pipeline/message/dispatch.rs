//! Carries out a plan. Each request waits for its turn, and is sent again only if the channel
//! provably did not take it: after a short rate limit, or as plain text.

use http::request::Parts;
use outwarden_rules::checks::Repair;
use outwarden_rules::conversation::{Intent, PartState, Plan};
use outwarden_rules::ledger::Ledger;
use outwarden_rules::{Act, Action, Mode, Outcome, RuleId, Text, Verdict};
use outwarden_wire::{Amendment, Part};

use super::client::{ChannelClient, Delivery, amendment};
use crate::guard::Unwritable;
use crate::payload::Payload;
use crate::pipeline::Exchange;
use crate::rate_limit::Gate;

pub(super) struct Dispatch<'a> {
    pub(super) client: ChannelClient<'a>,
    pub(super) intent: &'a Intent<'a>,
    pub(super) plan: &'a Plan,
    pub(super) gate: Gate<'a>,
    verdict: &'a mut Verdict,
}

impl ChannelClient<'_> {
    /// Sends the request as it is, or as the plan and the repair have it. What happens to it on the
    /// way is added to `verdict`.
    pub(super) async fn send_planned(
        &self,
        repair: &Repair<'_>,
        intent: &Intent<'_>,
        plan: &Plan,
        verdict: &mut Verdict,
    ) -> Result<Delivery, Unwritable> {
        let gate = self.gate(intent.policy());
        let mut dispatch = Dispatch { client: *self, intent, plan, gate, verdict };
        let delivery = dispatch.all(repair).await;
        dispatch.verdict.extend(dispatch.gate.leave().await);
        delivery
    }
}

impl Dispatch<'_> {
    async fn all(&mut self, repair: &Repair<'_>) -> Result<Delivery, Unwritable> {
        let (Self { client, intent, plan, .. }, request) = (&*self, self.client.request);
        let (client, intent, plan) = (*client, *intent, *plan);
        let mut to = amendment(plan, repair);
        if let Some(split) = &repair.split {
            return Box::pin(self.parts(to, split)).await;
        }
        let is_changed = repair.changes_anything()
            || plan.differs_from(&request.envelope.message)
            || plan.idempotency_key.is_some();

        // A delete is sent once for each message that its target was merged or split into.
        let mut index = 0;
        loop {
            let rewritten = match is_changed.then(|| client.rewritten(&to)) {
                Some(Err(Unwritable)) if repair.changes_anything() => return Err(Unwritable),
                other => other.and_then(Result::ok),
            };
            let (head, payload) =
                rewritten.as_ref().map_or((&request.head, &request.payload), |it| (&it.0, &it.1));
            let delivery = self.one(head, payload, &to).await;
            to.target = plan.targets.get(index + 1).map(String::as_str);
            // A permanent refusal, such as for a message that is already gone, does not stop the rest.
            let is_last = plan.act != Act::Delete || rewritten.is_none() || to.target.is_none();
            if is_last || delivery.retry_after().is_some() {
                return Ok(delivery);
            }
            if matches!(delivery.outcome, Outcome::Delivered(_)) {
                let note = |ledger: &mut Ledger<'_>| intent.note_deleted(plan, index, ledger);
                let storage = &client.exchange.pipeline.storage;
                let _ = Box::pin(storage.transact_degraded(intent.scope(), note)).await;
            }
            index += 1;
        }
    }

    /// Sends one message, or one part. `to` is what it was written from.
    pub(super) async fn one(
        &mut self,
        head: &Parts,
        payload: &Payload,
        to: &Amendment<'_>,
    ) -> Delivery {
        let part = to.part.map(|part| part.index);
        let delivery = self.in_turn(head, payload, part).await;
        match delivery.refuses_markup.then(|| self.as_plain(to)).flatten() {
            Some((head, payload)) => Box::pin(self.in_turn(&head, &payload, part)).await,
            None => delivery,
        }
    }

    /// The request with no formatting, if `format.markup` wants that and it has some to lose.
    fn as_plain(&mut self, to: &Amendment<'_>) -> Option<(Parts, Payload)> {
        let policy = self.intent.policy();
        let action = policy.format.markup.action;
        let (mut texts, mut content) = (to.texts.to_vec(), to.part.map(|it| it.content.clone()));
        let stripped = texts.iter_mut().chain(&mut content).filter_map(strip_formatting).count();
        let part = to.part.zip(content.as_ref()).map(|(part, content)| Part { content, ..part });
        let plain = (action == Action::Reformat && stripped > 0)
            .then(|| self.client.rewritten(&Amendment { texts: &texts, part, ..*to }).ok())
            .flatten();
        match plain {
            Some(_) => self.verdict.add(RuleId::Markup, action, SENT_PLAIN),
            None => self.verdict.add(RuleId::Markup, action.min(Action::Flag), MARKUP_REFUSED),
        }
        plain.filter(|_| policy.mode == Mode::Enforce)
    }

    async fn in_turn(&mut self, head: &Parts, payload: &Payload, part: Option<usize>) -> Delivery {
        let Exchange { pipeline, agent, .. } = self.client.exchange;
        loop {
            let has_waited = match self.gate.enter(head).await {
                Ok(has_waited) => has_waited || part.is_some(),
                Err(refusal) => return self.client.held(*refusal),
            };
            if has_waited
                && self.plan.act.speaks()
                && let Some(halted) =
                    Box::pin(pipeline.guard.steering.recheck(agent, self.intent)).await
                && let Some(refusal) = halted.block()
            {
                self.verdict.extend([refusal.clone()]);
                return self.client.refuse(refusal);
            }

            if let Some(index) = part {
                Box::pin(self.note_part(index, PartState::Unproven)).await;
            }
            let delivery = self.client.send(head.clone(), payload.clone()).await;
            let may_resend = match delivery.pause {
                Some(pause) => Box::pin(self.gate.note(head, pause)).await,
                None => false,
            };
            if let Some(index) = part {
                Box::pin(self.note_part(index, delivery.part_state())).await;
            }
            if !may_resend || delivery.outcome != Outcome::Rejected {
                return delivery;
            }
        }
    }

    async fn note_part(&self, index: usize, state: PartState) {
        let (Self { intent, plan, .. }, storage) = (self, &self.client.exchange.pipeline.storage);
        let note = |ledger: &mut Ledger<'_>| intent.note_part(plan, index, &state, ledger);
        let _ = storage.transact_degraded(intent.scope(), note).await;
    }
}

/// `None` if it has none, in its markup or beside it.
fn strip_formatting(text: &mut Text) -> Option<()> {
    match text.plain() {
        Some(plain) => *text = plain,
        None if text.spans.is_empty() => return None,
        None => text.spans.clear(),
    }
    Some(())
}

const SENT_PLAIN: &str = "The channel refused its formatting, so it was sent again as plain text.";
const MARKUP_REFUSED: &str = "The channel refused its formatting.";
