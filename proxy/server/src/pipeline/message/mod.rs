//! A chat message: decode, judge, reserve, forward, settle, record.

mod decode;
mod deliver;
mod locks;
mod split;

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use http::Response;
use http::request::Parts;
use hyper::body::Incoming;
use outwarden_rules::checks::{Context, Repair, excerpt, judge_message};
use outwarden_rules::conversation::{Course, Intent};
use outwarden_rules::{Act, Action, Finding, Outcome, RuleId, Verdict};
use outwarden_wire::ChatApi;
use tokio::sync::oneshot;

use self::decode::Request;
use self::deliver::{Delivery, Unwritable};
use self::locks::Origin;
use super::Exchange;
use crate::answer::{self, Failure};
use crate::body::Body;
use crate::payload::Payload;
use crate::record::Subject;
use crate::{judge, limits};

pub(super) async fn handle(exchange: Exchange, head: Parts, body: Incoming) -> Response<Body> {
    let payload = match exchange.intake().receive(body, limits::MESSAGE_BODY).await {
        Ok(payload) => payload,
        Err(failure) => return exchange.fail(&failure),
    };
    // hyper drops this future when the caller hangs up, and a send must be seen through.
    let (caller, answer) = oneshot::channel();
    let tasks = exchange.proxy().tasks.clone();
    // Boxed, since spawning copies a future several times.
    tasks.spawn(Box::pin(async move {
        let post = Post { exchange, caller };
        let response = AssertUnwindSafe(post.run(head, payload)).catch_unwind().await;
        let response = response.unwrap_or_else(|_| post.panicked());
        let _ = post.caller.send(response);
    }));
    answer.await.unwrap_or_else(|_| Failure::Panicked.response(None))
}

/// A request to a channel, in a task of its own.
struct Post {
    exchange: Exchange,
    caller: oneshot::Sender<Response<Body>>,
}

impl Post {
    async fn run(&self, head: Parts, payload: Payload) -> Response<Body> {
        let (proxy, Exchange { config, agent, .. }) = (self.exchange.proxy(), &self.exchange);
        let request = match self.decode(head, payload).await {
            Ok(request) => request,
            Err(answered) => return answered,
        };
        let message = &request.envelope.message;

        let chat = proxy.real_chat(message).await;
        let policy = config.chat_policy(agent, message.channel, Some(&chat));
        let stream = proxy.recall.stream(message);
        let context =
            Context { chat: &chat, secrets: &config.secrets, earlier: &stream.unmasked_end };
        let turn = self.exchange.account.turn(request.envelope.weight()).await;
        let (mut verdict, mut repair) = judge_message(message, policy, context);
        drop(turn);
        judge::message(proxy, agent, message, policy, &mut verdict);

        if message.act.speaks()
            && let Some(halted) = proxy.halt(agent, policy.halt.answer)
        {
            (verdict, repair.is_empty) = (halted, true);
        } else if message.act == Act::Draft && verdict.refusal() != verdict.block() {
            verdict.answer(
                Action::Drop,
                "A preview would show it before the operator has been asked.",
            );
            repair.is_empty = true;
        }

        let Delivery { outcome, mut response } = match verdict.block() {
            Some(refusal) => self.refuse(&request, refusal),
            None => {
                let whole = stream.whole(&repair.message);
                let origin = Origin { post: self, request: &request, repair: &repair, policy };
                let intent =
                    Intent::new(&whole, chat, policy, &proxy.keyer, &origin).repaired(&repair);
                let delivery =
                    self.reserve_forward_settle(&request, &repair, intent, &mut verdict).await;
                proxy.recall.streamed(stream, message, &whole, &delivery.outcome);
                delivery
            }
        };

        // The operator hears of it even if a rule keeps it out of the chat.
        if matches!(message.act, Act::Send | Act::Open) {
            let author = (agent.as_str(), (message.channel, &message.chat));
            proxy.relay_escalation(config, policy, author, &message.texts, &message.credentials);
        }
        if message.act != Act::Gesture || !verdict.findings.is_empty() {
            let excerpt =
                verdict.objection().and_then(|_| excerpt(message, &policy.pii, &config.secrets));
            let (caller, subject) = (self.exchange.caller(), Subject::Message(message, excerpt));
            proxy.recorder.decision_among_many(caller, subject, &verdict, &outcome).await;
        }
        if let Some(finding) =
            verdict.change().filter(|_| !response.headers().contains_key(answer::RULE))
        {
            response = answer::by_rule(response, finding);
        }
        response.map(Payload::into_body)
    }

    async fn reserve_forward_settle(
        &self,
        request: &Request,
        repair: &Repair<'_>,
        mut intent: Intent<'_>,
        verdict: &mut Verdict,
    ) -> Delivery {
        let (proxy, Exchange { config, agent, account, .. }) =
            (self.exchange.proxy(), &self.exchange);
        let (message, recall) = (&request.envelope.message, &proxy.recall);
        let decision = match proxy.reserve(&mut intent, account, limits::COPY_WAIT).await {
            Ok(decision) => decision,
            Err(failure) => return self.failed(&failure),
        };
        if !matches!(decision.course, Course::Forward(_)) {
            verdict.findings.retain(|finding| finding.action != Action::Ask);
        }
        verdict.extend(decision.findings);
        self.delete(request, &decision.orphans).await;

        let accept =
            |id: Option<&String>| self.accept(request, intent.chat(), id.map(String::as_str));
        let unsent = |response| Delivery { outcome: Outcome::NotSent, response };
        let plan = match decision.course {
            Course::Forward(plan) => plan,
            Course::Refuse(finding) => return self.refuse(request, &finding),
            Course::Answer { id } => return unsent(accept(id.as_ref())),
            Course::Replay { id, first } => {
                return unsent(recall.take_answer(first).unwrap_or_else(|| accept(id.as_ref())));
            }
        };

        proxy.clear(config, agent, (&repair.message, &intent), verdict).await;
        let carried_out = match verdict.block() {
            Some(refusal) => Ok(self.refuse(request, refusal)),
            None => self.carry_out(request, repair, (&intent, &plan)).await,
        };
        let mut delivery =
            carried_out.unwrap_or_else(|Unwritable| self.refuse(request, verdict.give_up_repair()));
        if plan.differs_from(message) {
            verdict.add(RuleId::Duplicate, Action::Redirect, REDIRECTED);
        }
        let is_delivered = matches!(delivery.outcome, Outcome::Delivered(_));
        if is_delivered && self.caller.is_closed() {
            recall.keep_answer(self.exchange.id, &delivery.response);
        }

        let settled = self.settle(&intent, &plan, &delivery.outcome).await;
        self.delete(request, &settled.orphans).await;
        if let Some(receipt) = settled.echoed {
            verdict.add(RuleId::Duplicate, Action::Redirect, ECHOED);
            delivery.response = accept(message.targets.first().or(receipt.message_id.as_ref()));
            delivery.outcome = Outcome::Delivered(receipt);
        } else if is_delivered
            && message.act != Act::Send
            && (plan.act, &plan.targets) != (message.act, &message.targets)
        {
            // The caller goes on knowing its message by the id that it was given.
            delivery.response = accept(message.targets.first());
        }
        delivery
    }

    fn refuse(&self, request: &Request, refusal: &Finding) -> Delivery {
        let response = self.api().refusal(&request.envelope, refusal.rule.name(), &refusal.reason);
        Delivery {
            outcome: Outcome::NotSent,
            response: answer::by_rule(response.map(Payload::Memory), refusal),
        }
    }

    /// A lock that it holds runs out by itself, as one of unknown outcome.
    fn panicked(&self) -> Response<Body> {
        let Exchange { config, agent, .. } = &self.exchange;
        let (caller, verdict) = (self.exchange.caller(), Verdict::new(config.policy(agent).mode));
        let recorder = &self.exchange.proxy().recorder;
        recorder.decision(caller, Subject::Unreadable, &verdict, &Outcome::Unknown);
        self.exchange.fail(&Failure::Panicked)
    }

    fn api(&self) -> &dyn ChatApi {
        self.exchange.route.upstream.chat_api().expect("only a chat upstream's requests come here")
    }
}

const REDIRECTED: &str =
    "It named a message that was merged or split, and was carried out to match.";
const ECHOED: &str = "The channel's answer was lost, but the chat echoed the message.";
