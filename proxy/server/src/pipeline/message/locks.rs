//! A message's dealings with the store: which chat it is in, its reservation and its outcome.

use std::time::Duration;

use http::Response;
use outwarden_rules::checks::Repair;
use outwarden_rules::conversation::{
    Alias, Intent, Note, PartState, Plan, Rulebook, Sender, Settled,
};
use outwarden_rules::ledger::{Key, Ledger};
use outwarden_rules::{Act, Outcome, Receipt, Time};

use super::{Post, Request};
use crate::answer::Failure;
use crate::payload::Payload;
use crate::{limits, now};

impl Post {
    /// If the store fails here, the reservation runs out by itself and counts as unknown.
    pub(super) async fn settle(
        &self,
        intent: &Intent<'_>,
        plan: &Plan,
        outcome: &Outcome,
    ) -> Settled {
        let proxy = self.exchange.proxy();
        if let Outcome::Delivered(receipt) = outcome {
            self.learn_chat(intent, receipt).await;
        }
        let settled =
            self.transact(intent.scope(), |ledger| intent.settle(plan, outcome, ledger)).await;
        let settled = settled.unwrap_or_default();
        if let Some(at) = settled.unknown_change {
            let whose = (self.exchange.agent.clone(), intent.message().channel);
            proxy.recall.unknown_changes.insert(whose, at);
        }
        settled.late.iter().for_each(|late| proxy.record_late(late));
        settled
    }

    /// Notes which ids a receipt shows to mean one chat.
    async fn learn_chat(&self, intent: &Intent<'_>, receipt: &Receipt) {
        let (message, assumed) = (intent.message(), intent.chat());
        let keyer = &self.exchange.proxy().keyer;
        let alias = |chat| Alias::of(message.channel, chat, &message.account, keyer);
        let named = receipt.chat.as_ref().filter(|real| !real.alias);
        let real = named.unwrap_or(assumed);

        let is_other = named.is_some() && (real.id != message.chat.id || real.id != assumed.id);
        let given = alias(&message.chat).filter(|_| is_other);
        // First, so that a copy that is sent on to the real chat finds the lock there.
        if given.is_some() && real.id != assumed.id {
            let (mut there, outcome) = (intent.clone(), Outcome::Delivered(receipt.clone()));
            there.move_to(real.clone());
            let _ = self.transact(there.scope(), |ledger| there.adopt(&outcome, ledger)).await;
        }
        for alias in [given, receipt.alias.as_deref().and_then(alias)].into_iter().flatten() {
            let _ = self.transact(alias.scope(), |ledger| alias.learn(real, ledger)).await;
        }
    }

    /// A request that names a stand-in and no chat must find the chat as one for a real id would.
    pub(super) async fn learn_stand_in(
        &self,
        request: &Request,
        intent: &Intent<'_>,
        answer: &Response<Payload>,
    ) {
        let Payload::Memory(body) = answer.body() else { return };
        let receipt = self.api().receipt(&request.envelope, answer.status(), body);
        if let Some(alias) = receipt.and_then(|receipt| receipt.alias) {
            self.learn_chat(intent, &Receipt { alias: Some(alias), ..Receipt::default() }).await;
        }
    }

    pub(super) async fn note_part(
        &self,
        intent: &Intent<'_>,
        plan: &Plan,
        index: usize,
        state: &PartState,
    ) {
        let _ = self
            .transact(intent.scope(), |ledger| intent.note_part(plan, index, state, ledger))
            .await;
    }

    pub(super) async fn transact<T>(
        &self,
        scope: Key,
        decide: impl Fn(&mut Ledger<'_>) -> T,
    ) -> Result<T, Failure> {
        Ok(self.exchange.proxy().store.note(scope, now(), decide).await?)
    }
}

pub(super) struct Origin<'a> {
    pub(super) post: &'a Post,
    pub(super) request: &'a Request,
    pub(super) repair: &'a Repair<'a>,
}

impl Sender for Origin<'_> {
    fn id(&self) -> u64 {
        self.post.exchange.id
    }

    fn agent(&self) -> &str {
        &self.post.exchange.agent
    }

    fn book(&self) -> Rulebook<'_> {
        self.post.exchange.config.book()
    }

    fn note(&self) -> Note {
        let message = &self.request.envelope.message;
        let upstream = self.post.exchange.route.upstream.name.clone();
        Note {
            agent: self.agent().to_owned(),
            upstream,
            channel: message.channel,
            chat: self.post.exchange.config.chat_label(self.agent(), message),
        }
    }

    fn patience(&self) -> Duration {
        let parts = if self.repair.split.is_some() { limits::SPLIT } else { Duration::ZERO };
        limits::send_deadline(self.request.payload.len()) + parts
    }

    fn hears(&self) -> bool {
        let (exchange, channel) = (&self.post.exchange, self.request.envelope.message.channel);
        exchange.proxy().hears(&exchange.config, self.agent(), channel)
    }

    fn last_unknown_change(&self) -> Option<Time> {
        let whose = (self.agent().to_owned(), self.request.envelope.message.channel);
        self.post.exchange.proxy().recall.unknown_changes.get(&whose)
    }

    fn is_waiting(&self) -> bool {
        self.post.is_awaited()
    }

    fn can_post(&self) -> bool {
        let target = self.request.envelope.message.targets.first().map(String::as_str);
        self.post.rewritten(self.request, &self.request.amended(Act::Send, target)).is_ok()
    }

    fn can_edit(&self, id: &str) -> bool {
        self.post.rewritten(self.request, &self.request.amended(Act::Edit, Some(id))).is_ok()
    }

    fn stand_in(&self) -> String {
        self.post.api().stand_in_id(now(), fastrand::u64(..))
    }
}
