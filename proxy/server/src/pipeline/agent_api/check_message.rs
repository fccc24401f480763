//! A message that the agent sends by itself, as on WhatsApp Web. It is judged and locked as any
//! other, and the agent then says how the send ended.

use std::time::Duration;

use dashmap::DashMap;
use outwarden_rules::checks::{Context, excerpt, judge_message};
use outwarden_rules::conversation::{Approval, Course, Intent, Note, Rulebook, Sender};
use outwarden_rules::file::chat_id;
use outwarden_rules::{Channel, Message, Outcome, Receipt, Text, Time};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::Call;
use super::check::{answer, parse};
use crate::admission::Admission;
use crate::answer::Failure;
use crate::record::{Caller, Subject};
use crate::shares::{Resource, Taken};
use crate::upstream::AGENT_API;
use crate::{limits, now};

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
    outcome: Ending,
    message_id: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Ending {
    Delivered,
    Rejected,
    NotSent,
    Unknown,
}

/// Allowed messages whose outcome has not been reported, by agent and ticket. With the outcome goes
/// a sender whose drop says that it has been settled.
#[derive(Default)]
pub(crate) struct Tickets(DashMap<(String, String), Waiting>);

type Waiting = oneshot::Sender<(Outcome, oneshot::Sender<()>)>;

pub(super) async fn check(call: &Call, given: MessageCheck) -> Result<Value, Failure> {
    let account = call.proxy.account(&call.agent);
    let place = account.take(Resource::Tickets, 1)?;
    let _memory =
        account.take(Resource::Memory, given.text.len() as u64 * Text::WEIGHT_A_BYTE as u64)?;
    let message = outwarden_wire::example(given.channel, &given.chat, &given.text, None)
        .ok_or_else(|| {
            Failure::BadApiCall("No such message can be sent on this channel.".into())
        })?;
    let (thread, reply_to, account) =
        (id(given.thread), id(given.reply_to), id(given.account).unwrap_or_default());
    let send = Send {
        call: call.clone(),
        place,
        _memory,
        id: call.proxy.request_id(),
        message: Message { thread, reply_to, account, ..message },
    };

    let (caller, answered) = oneshot::channel();
    call.proxy.tasks.spawn(async move { send.see_through(caller).await });
    answered.await.unwrap_or(Err(Failure::NoAnswer))
}

pub(super) async fn outcome(call: &Call, body: &[u8]) -> Result<Value, Failure> {
    let Report { ticket, outcome, message_id } = parse(serde_json::from_slice(body))?;
    let message_id = id(message_id).filter(|id| !call.config.is_sensitive(&call.agent, id));
    let outcome = match outcome {
        Ending::Delivered => Outcome::Delivered(Receipt::of(message_id)),
        Ending::Rejected => Outcome::Rejected,
        Ending::NotSent => Outcome::NotSent,
        Ending::Unknown => Outcome::Unknown,
    };
    let (done, settled) = oneshot::channel();
    let waiting = call.proxy.tickets.0.remove(&(call.agent.clone(), ticket));
    waiting.and_then(|(_, waiting)| waiting.send((outcome, done)).ok()).ok_or_else(|| {
        Failure::BadApiCall(
            "This agent has no such ticket. Report each outcome once, within a minute.".into(),
        )
    })?;
    let _ = settled.await;
    Ok(json!({ "noted": true }))
}

struct Send {
    call: Call,
    place: Taken,
    _memory: Taken,
    id: u64,
    message: Message,
}

impl Send {
    async fn see_through(&self, mut caller: oneshot::Sender<Result<Value, Failure>>) {
        let (Call { proxy, config, agent }, message) = (&self.call, &self.message);
        let chat = proxy.real_chat(message.channel, &message.chat, &message.account).await;
        let policy = config.chat_policy(agent, message.channel, Some(&chat));
        let (mut verdict, repair) = judge_message(
            message,
            policy,
            Context { chat: &chat, secrets: &config.secrets, earlier: "" },
        );
        let mut intent = Intent::new(&repair.message, chat, policy, &proxy.keyer, self);

        let author = (agent.as_str(), (message.channel, &message.chat));
        proxy.relay_escalation(config, policy, author, &message.texts, &[]);

        let mut plan = None;
        if let Some(halted) = proxy.halt(agent, policy.halt.answer) {
            verdict = halted;
        } else if verdict.block().is_none() && !repair.is_empty {
            let admission = Admission {
                proxy,
                config,
                agent,
                account: &self.place.account,
                message: &repair.message,
                copy_wait: limits::CHECKED_COPY_WAIT,
            };
            let judged = verdict.clone();
            plan = loop {
                // Only the caller can send, so one that has left must not spend an approval.
                let decision =
                    match admission.decide(&mut intent, &mut verdict, caller.closed()).await {
                        Ok(decision) => decision,
                        Err(failure) => return drop(caller.send(Err(failure))),
                    };
                match (decision.course, decision.retry) {
                    (Course::Forward(plan), _) => break Some(plan),
                    // For the same reason, the operator's approval is for the caller's next try.
                    (_, Some(retry)) if proxy.approvals.take(retry.key, None) => {
                        (intent.approval, verdict) = (Approval::Resend, judged.clone());
                    }
                    (_, Some(retry)) => {
                        admission.ask_to_resend(&intent, &retry, policy.ask_timeout);
                        break None;
                    }
                    (_, None) => break None,
                }
            };
        }
        let record = |outcome: &Outcome| {
            let excerpt =
                verdict.objection().and_then(|_| excerpt(message, &policy.pii, &config.secrets));
            let caller = Caller { id: self.id, agent, upstream: AGENT_API, config };
            proxy.recorder.decision(caller, Subject::Message(message, excerpt), &verdict, outcome);
        };
        let mut answer = answer(plan.is_some(), &verdict);
        let Some(plan) = plan else {
            record(&Outcome::NotSent);
            return drop(caller.send(Ok(answer)));
        };

        let ticket = (agent.clone(), format!("{:016x}", self.id));
        answer["texts"] = repair.main_texts().iter().map(Text::raw).collect();
        answer["ticket"] = ticket.1.as_str().into();
        let (waiting, reported) = oneshot::channel();
        proxy.tickets.0.insert(ticket.clone(), waiting);
        let (outcome, _done) = match caller.send(Ok(answer)) {
            Ok(()) => {
                match proxy
                    .draining
                    .run_until_cancelled(timeout(limits::send_deadline(0), reported))
                    .await
                {
                    Some(Ok(Ok((outcome, done)))) => (outcome, Some(done)),
                    _ => (Outcome::Unknown, None),
                }
            }
            Err(_) => (Outcome::NotSent, None),
        };
        proxy.tickets.0.remove(&ticket);
        let _ = proxy
            .store
            .note(intent.scope(), now(), |ledger| intent.settle(&plan, &outcome, ledger))
            .await;
        record(&outcome);
    }
}

impl Sender for Send {
    fn id(&self) -> u64 {
        self.id
    }

    fn agent(&self) -> &str {
        &self.call.agent
    }

    fn book(&self) -> Rulebook<'_> {
        self.call.config.book()
    }

    fn note(&self) -> Note {
        let chat = self.call.config.chat_label(self.agent(), &self.message);
        let channel = self.message.channel;
        Note { agent: self.agent().into(), upstream: AGENT_API.into(), channel, chat }
    }

    fn patience(&self) -> Duration {
        limits::send_deadline(0)
    }

    fn hears(&self) -> bool {
        self.call.proxy.hears(&self.call.config, self.agent(), self.message.channel)
    }

    fn last_unknown_change(&self) -> Option<Time> {
        None
    }

    fn is_waiting(&self) -> bool {
        true
    }

    fn can_post(&self) -> bool {
        false
    }

    fn can_edit(&self, _: &str) -> bool {
        false
    }

    fn stand_in(&self) -> String {
        format!("{:016x}", self.id)
    }
}

/// Ids come as strings or as numbers.
fn id(given: Option<Value>) -> Option<String> {
    let id = given.map(|id| id.as_str().map_or_else(|| id.to_string(), str::to_owned))?;
    Some(id).filter(|id| (1..=limits::ID_BYTES).contains(&id.len()))
}
