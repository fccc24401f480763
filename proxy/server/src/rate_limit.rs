//! The gate that every request to a channel passes, so that none is sent into a rate limit.
//!
//! The decisions are in [`outwarden_rules::rate_limit`], and each channel's scopes in `wire`.

use std::time::Duration;

use bytes::Bytes;
use http::Response;
use http::request::Parts;
use outwarden_rules::rate_limit::{Pause, Penalties, Request, Step};
use outwarden_rules::{Action, Finding, Policy, RuleId, Time};
use outwarden_store::Purpose;
use outwarden_wire::{ChatApi, Counted, Envelope};
use tokio::time::{sleep, timeout};

use crate::clock::now;
use crate::storage::Storage;
use crate::upstream::Upstream;
use crate::{answer, limits};

/// One caller's way through the gate, which may take several requests: parts, or tries.
pub(crate) struct Gate<'a> {
    storage: &'a Storage,
    upstream: &'a Upstream,
    api: &'a dyn ChatApi,
    sent: Option<&'a Envelope>,
    action: Action,
    id: u64,
    arrived: Time,
    /// Whether penalties hold it. If not, they are only put on record.
    is_held: bool,
    /// How much longer it may wait in all. `None` if it never waits.
    patience: Option<Duration>,
    refusals: u32,
    /// Present once it may have a place in a queue.
    queued: Option<Request>,
    finding: Option<Finding>,
}

impl<'a> Gate<'a> {
    /// For a caller's request, which is waited for briefly where the rule is enforced.
    pub(crate) fn new(
        storage: &'a Storage,
        (upstream, api): (&'a Upstream, &'a dyn ChatApi),
        policy: &Policy,
        sent: Option<&'a Envelope>,
        arrived: Time,
    ) -> Self {
        let action = policy.rate_limit.action;
        let is_held = policy.stops(action);
        Self {
            storage,
            upstream,
            api,
            sent,
            action,
            id: fastrand::u64(..),
            arrived,
            is_held,
            patience: is_held.then_some(limits::RATE_LIMIT_WAIT),
            refusals: 0,
            queued: None,
            finding: None,
        }
    }

    /// For a request of our own, whose sender has its own way to try again.
    pub(crate) fn without_waiting(self) -> Self {
        Self { patience: None, ..self }
    }

    /// Lets it wait this long from now on, for its own penalties even where the rule is off.
    pub(crate) fn allow(&mut self, patience: Duration) {
        self.patience = Some(patience);
    }

    pub(crate) fn waits(&self) -> bool {
        self.patience.is_some()
    }

    /// Returns once the request may go, with whether it had to wait. The error is its 429.
    pub(crate) async fn enter(&mut self, head: &Parts) -> Result<bool, Box<Response<Bytes>>> {
        if self.action == Action::Off && !self.is_held {
            return Ok(false);
        }
        self.storage.catch_up_on_penalties().await;
        match self.storage.read_local(Penalties::SCOPE, Penalties::exist) {
            true => Box::pin(self.wait(head)).await,
            false => Ok(false),
        }
    }

    /// Notes what the answer to the request asked for. True if it was not taken, and there is time
    /// to [`enter`](Self::enter) and send it again.
    pub(crate) async fn note(&mut self, head: &Parts, mut pause: Pause) -> bool {
        let Some(request) = self.request(head).await else { return false };
        if !pause.was_taken {
            // A channel that keeps asking for no wait at all is not to be hammered.
            pause.wait = pause.wait.max(limits::SHORTEST_PAUSE * (1 << self.refusals.min(8)));
            self.refusals += 1;
            self.find(Action::Flag, LIMITED);
        }
        let noted = self
            .storage
            .transact_as(Purpose::Order, Penalties::SCOPE, |ledger| request.note(pause, ledger))
            .await;
        // By then every host knows, so whoever hears of this 429 can find none that does not.
        if !pause.was_taken && self.storage.store.shared().is_some() {
            sleep(limits::PENALTIES_FRESH).await;
        }
        self.is_held |= self.waits();
        noted.is_ok() && !pause.was_taken && self.patience.is_some_and(|left| pause.wait <= left)
    }

    /// Lets the next request to the chat go. Returns what is to be put on record.
    pub(crate) async fn leave(self) -> Option<Finding> {
        if let Some(request) = &self.queued {
            let left = self.storage.transact_as(Purpose::Order, Penalties::SCOPE, |ledger| {
                request.leave(ledger);
            });
            // If that fails, the place lapses by itself.
            let _ = Box::pin(left).await;
        }
        self.finding
    }

    async fn wait(&mut self, head: &Parts) -> Result<bool, Box<Response<Bytes>>> {
        let (storage, scope) = (self.storage, Penalties::SCOPE);
        let Some(request) = self.request(head).await else { return Ok(false) };
        if !self.is_held {
            match storage.read_local(scope, |ledger| request.remaining(ledger)) {
                Some(left) if left.wait > limits::RATE_LIMIT_WAIT => self.find(self.action, HELD),
                Some(_) => self.find(Action::Flag, HELD),
                None => {}
            }
            return Ok(false);
        }
        if !storage.read_local(scope, |ledger| request.is_affected(ledger)) {
            return Ok(false);
        }

        let (give_up, mut has_waited) = (self.patience.map(|left| now() + left), false);
        let refused = loop {
            let changed = storage.store.changed(scope);
            let step = storage.transact_as(Purpose::Order, scope, |it| request.enter(give_up, it));
            let unqueued = |_| storage.read_local(scope, |it| request.enter(None, &mut it.draft()));
            match step.await.unwrap_or_else(unqueued) {
                Step::Go => break None,
                Step::Refuse(remaining) => break Some(remaining),
                Step::Wait(pause) => {
                    if !std::mem::replace(&mut has_waited, true) {
                        tracing::debug!("a request to {} waits out a limit", self.upstream.name);
                    }
                    let _ = timeout(pause, changed).await;
                }
            }
        };
        self.patience = give_up.map(|end| end.since(now()));
        if has_waited {
            self.queued = Some(request);
            self.find(Action::Flag, WAITED);
        }
        let Some(remaining) = refused else { return Ok(has_waited) };
        self.find(self.action, HELD);
        let response = self.api.too_many_requests(remaining);
        Err(answer::marked(response, RuleId::RateLimit.name(), Action::Block.name()).into())
    }

    async fn request(&self, head: &Parts) -> Option<Request> {
        let Self { storage, upstream, sent, .. } = *self;
        let chat = match sent.map(|sent| &sent.message) {
            Some(it) => {
                Some(storage.real_chat(Purpose::Order, it.channel, &it.chat, &it.account).await)
            }
            None => None,
        };
        let scopes = self.api.scopes(Counted { head, sent, chat: chat.as_deref() })?;
        let server = upstream.url.as_ref().map_or(&*upstream.name, |url| url.authority.as_str());
        let server = format!("{} {server}", upstream.channel()?.name());
        Some(Request::new(self.id, self.arrived, &server, &scopes, &storage.keyer))
    }

    fn find(&mut self, action: Action, reason: &str) {
        if self.action != Action::Off && self.finding.as_ref().is_none_or(|it| it.action <= action)
        {
            self.finding = Some(Finding::new(RuleId::RateLimit, action, reason));
        }
    }
}

const LIMITED: &str = "The channel asked this bot to wait.";
const WAITED: &str = "It was held until the channel's rate limit had passed.";
const HELD: &str = "The channel has asked this bot to wait, and that time has not passed.";
