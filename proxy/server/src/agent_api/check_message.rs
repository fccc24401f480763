//! A message that the agent sends by itself, as on WhatsApp Web. It is judged and locked as any
//! other, and the agent then says how the send ended.

use std::time::Duration;

use dashmap::DashMap;
use futures_util::FutureExt;
use outwarden_rules::conversation::{Approval, Intent, Plan, Rewrites};
use outwarden_rules::file::chat_id;
use outwarden_rules::{Channel, Message, Outcome, Receipt, Text, Verdict};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::Call;
use super::check::{answer, parse};
use crate::failure::Failure;
use crate::guard::{Conclusion, Ending, Judged, Outgoing, Transport, Unwritable};
use crate::limits;
use crate::record::Caller;
use crate::shares::Resource;
use crate::upstream::AGENT_API;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MessageCheck {
    channel: Channel,
    #[serde(deserialize_with = "chat_id")]
    chat: String,
    text: String,
    thread: Option<Value>,
    reply_to: Option<Value>,
    account: Option<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Report {
    ticket: String,
    outcome: Reported,
    message_id: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reported {
    Delivered,
    Rejected,
    NotSent,
    Unknown,
}

/// Allowed messages that await their outcome, by agent and ticket. The outcome is sent with a
/// channel, which is dropped once the outcome is stored.
#[derive(Default)]
pub(crate) struct Tickets(DashMap<(String, String), Waiting>);

type Waiting = oneshot::Sender<(Outcome, oneshot::Sender<()>)>;

pub(super) async fn check(
    call: &Call,
    given: MessageCheck,
    patience: Option<Duration>,
) -> Result<Value, Failure> {
    // Its outcome could come too late, and the next process would not know the ticket.
    if call.api.shutdown.is_draining() {
        return Err(Failure::Stopping);
    }
    let account = &call.account;
    let weight = given.text.len() as u64 * Text::MEMORY_PER_BYTE as u64;
    let shares = (account.take(Resource::Tickets, 1)?, account.take(Resource::Memory, weight)?);
    let message = outwarden_wire::example(given.channel, &given.chat, &given.text, None)
        .ok_or_else(|| {
            Failure::BadApiCall("No such message can be sent on this channel.".into())
        })?;
    let message = Message {
        thread: id(given.thread),
        reply_to: id(given.reply_to),
        account: id(given.account).unwrap_or_default(),
        ..message
    };

    // In a task of its own, since the outcome comes by another request.
    let ((responder, answered), own) = (oneshot::channel(), call.clone());
    let (work, (running, ended)) = (call.api.shutdown.work(), oneshot::channel::<()>());
    // A stop waits for the outcome, but not for long, since an agent may never report one.
    tokio::spawn(timeout(limits::OUTCOME_AT_STOP, ended).map(|_| drop(work)));
    call.api.shutdown.spawn(async move {
        let (Call { api, config, agent, account }, _held) = (&own, (shares, running));
        let (id, approval) = (api.storage.request_id(), Approval::Unasked);
        let caller = Caller { id, agent, upstream: AGENT_API, config };
        let outgoing = Outgoing { caller, account, message: &message, weight, approval };
        api.guard
            .run(outgoing, &mut ByAgent { call: &own, id, patience, responder: Some(responder) })
            .await;
    });
    answered.await.unwrap_or(Err(Failure::NoAnswer))
}

pub(super) async fn outcome(call: &Call, body: &[u8]) -> Result<Value, Failure> {
    let Report { ticket, outcome, message_id } = parse(serde_json::from_slice(body))?;
    let message_id = id(message_id).filter(|id| !call.config.is_sensitive(&call.agent, id));
    let outcome = match outcome {
        Reported::Delivered => Outcome::Delivered(Receipt::of(message_id)),
        Reported::Rejected => Outcome::Rejected,
        Reported::NotSent => Outcome::NotSent,
        Reported::Unknown => Outcome::Unknown,
    };
    let (done, settled) = oneshot::channel();
    let waiting = call.api.tickets.0.remove(&(call.agent.clone(), ticket));
    waiting.and_then(|(_, waiting)| waiting.send((outcome, done)).ok()).ok_or_else(|| {
        Failure::BadApiCall(
            "This agent has no such ticket. Report each outcome once, within a minute.".into(),
        )
    })?;
    let _ = settled.await;
    Ok(json!({ "noted": true }))
}

/// The agent is given the texts to send and a ticket, with which it reports the outcome.
struct ByAgent<'a> {
    call: &'a Call,
    id: u64,
    /// How long its caller can wait for the operator.
    patience: Option<Duration>,
    responder: Option<oneshot::Sender<Result<Value, Failure>>>,
}

impl ByAgent<'_> {
    /// False if the caller has gone, or has had its answer.
    fn respond(&mut self, answer: Result<Value, Failure>) -> bool {
        self.responder.take().is_some_and(|caller| caller.send(answer).is_ok())
    }
}

impl Transport for ByAgent<'_> {
    /// Dropping it tells the `/v1/outcome` request that the outcome is stored.
    type Reply = Option<oneshot::Sender<()>>;
    const DUPLICATE_WAIT: Duration = limits::CHECKED_DUPLICATE_WAIT;
    const CAN_RESEND: bool = false;

    fn timeout(&self, _: &Judged<'_>) -> Duration {
        limits::send_deadline(0)
    }

    fn synthetic_id(&self) -> String {
        format!("{:016x}", self.id)
    }

    fn rewrites(&self) -> Rewrites {
        Rewrites::default()
    }

    /// The agent sees the channel's answer itself, so it never misses one.
    fn is_waiting(&self) -> bool {
        true
    }

    /// Only the caller can send the message, so stop waiting for approval once it disconnects.
    async fn abandoned(&mut self) {
        if let Some(caller) = &mut self.responder {
            let _ = timeout(self.patience.unwrap_or(Duration::MAX), caller.closed()).await;
        }
    }

    async fn forward(
        &mut self,
        judged: &Judged<'_>,
        _: &Intent<'_>,
        _: &Plan,
        verdict: &mut Verdict,
    ) -> Result<(Outcome, Self::Reply), Unwritable> {
        let Call { api, agent, .. } = self.call;
        let (ticket, mut answer) =
            ((agent.clone(), format!("{:016x}", self.id)), answer(true, verdict));
        answer["texts"] = judged.repair.main_texts().iter().map(Text::raw).collect();
        answer["ticket"] = ticket.1.as_str().into();
        let (waiting, reported) = oneshot::channel();
        api.tickets.0.insert(ticket.clone(), waiting);
        let ended = match self.respond(Ok(answer)) {
            true => match api.shutdown.until_drain(timeout(self.timeout(judged), reported)).await {
                Some(Ok(Ok((outcome, settled)))) => (outcome, Some(settled)),
                _ => (Outcome::Unknown, None),
            },
            false => (Outcome::NotSent, None),
        };
        api.tickets.0.remove(&ticket);
        Ok(ended)
    }

    async fn answer(
        &mut self,
        _: &Judged<'_>,
        _: &Intent<'_>,
        conclusion: Conclusion<Self::Reply>,
    ) {
        self.respond(match conclusion.ending {
            Ending::Failed(failure) => Err(failure),
            _ => Ok(answer(false, &conclusion.verdict)),
        });
    }
}

/// Ids come as strings or as numbers.
fn id(given: Option<Value>) -> Option<String> {
    let id = given.map(|id| id.as_str().map_or_else(|| id.to_string(), str::to_owned))?;
    Some(id).filter(|id| (1..=limits::ID_BYTES).contains(&id.len()))
}
