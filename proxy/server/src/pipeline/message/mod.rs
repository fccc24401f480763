//! A chat message: decode, judge, reserve, forward, settle, record.

mod decode;
mod deliver;
mod follow_up;
mod locks;
mod resend;
mod split;

use std::future;
use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use http::Response;
use http::request::Parts;
use hyper::body::Incoming;
use outwarden_rules::checks::{Context, excerpt, judge_message};
use outwarden_rules::conversation::{Approval, Course, Intent};
use outwarden_rules::{Act, Action, Finding, Outcome, RuleId, Verdict};
use outwarden_wire::ChatApi;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use self::decode::Request;
use self::deliver::{Delivery, Unwritable};
use self::follow_up::FollowUp;
use self::locks::Origin;
use self::resend::Resend;
use super::Exchange;
use crate::admission::Admission;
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
        let mut post = Post { exchange, caller: Mutex::new(Some(caller)) };
        if AssertUnwindSafe(post.run(head, payload)).catch_unwind().await.is_err() {
            post.answer(post.panicked());
        }
    }));
    answer.await.unwrap_or_else(|_| Failure::Panicked.response(None))
}

/// A request to a channel, in a task of its own.
struct Post {
    exchange: Exchange,
    /// Taken when the caller is answered, after which there may be more to do.
    caller: Mutex<Option<oneshot::Sender<Response<Body>>>>,
}

/// What is left once a message has its outcome.
#[derive(Default)]
struct Rest {
    follow_up: FollowUp,
    resend: Option<Resend>,
}

impl Post {
    async fn run(&mut self, head: Parts, payload: Payload) {
        let request = match self.decode(head, payload).await {
            Ok(request) => request,
            Err(answered) => return self.answer(answered),
        };
        if let Some(resend) = self.guard(&request, Approval::Unasked).await {
            Box::pin(self.resend(&request, resend)).await;
        }
    }

    /// Takes a message from its verdict to its record, and answers the caller.
    async fn guard(&self, request: &Request, approval: Approval) -> Option<Resend> {
        let (proxy, Exchange { config, agent, .. }) = (self.exchange.proxy(), &self.exchange);
        let message = &request.envelope.message;

        let chat = proxy.real_chat(message.channel, &message.chat, &message.account).await;
        let policy = config.chat_policy(agent, message.channel, Some(&chat));
        let stream = proxy.recall.stream(message);
        let context =
            Context { chat: &chat, secrets: &config.secrets, earlier: &stream.unmasked_end };
        let turn = self.exchange.account.turn(request.envelope.weight()).await;
        let (mut verdict, mut repair) = judge_message(message, policy, context);
        drop(turn);
        if approval == Approval::Unasked {
            judge::message(proxy, agent, message, policy, &mut verdict);
        }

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

        let (whole, mut rest) = (stream.whole(&repair.message), Rest::default());
        let origin = Origin { post: self, request, repair: &repair };
        let mut intent = Intent::new(&whole, chat, policy, &proxy.keyer, &origin).repaired(&repair);
        intent.approval = approval;
        let Delivery { outcome, mut response } = match verdict.block() {
            Some(refusal) => self.refuse(request, refusal),
            None => {
                self.reserve_forward_settle(&origin, &mut intent, &mut verdict, &mut rest).await
            }
        };
        proxy.recall.streamed(stream, message, &whole, &outcome);
        if !rest.follow_up.is_empty() {
            Box::pin(self.try_follow_up((request, &intent), &repair, &mut rest.follow_up)).await;
        }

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
        self.answer(response.map(Payload::into_body));

        if !rest.follow_up.is_empty() {
            Box::pin(self.complete_follow_up((request, &intent), &repair, rest.follow_up)).await;
        }
        rest.resend
    }

    async fn reserve_forward_settle(
        &self,
        &Origin { request, repair, .. }: &Origin<'_>,
        intent: &mut Intent<'_>,
        verdict: &mut Verdict,
        rest: &mut Rest,
    ) -> Delivery {
        let (proxy, Exchange { config, agent, account, .. }) =
            (self.exchange.proxy(), &self.exchange);
        let (message, recall) = (&request.envelope.message, &proxy.recall);
        let copy_wait = limits::COPY_WAIT;
        let admission =
            Admission { proxy, config, agent, account, message: &repair.message, copy_wait };
        // An approved message is delivered even if its caller has given up.
        let decision = match admission.decide(intent, verdict, future::pending()).await {
            Ok(decision) => decision,
            Err(failure) => return self.failed(&failure),
        };
        let intent = &*intent;
        self.plan_cleanup((request, intent), &decision.cleanup, &mut rest.follow_up);
        rest.follow_up.preview = decision.unfinished;
        // No caller waits for this answer, so the operator has as long as anyone may have.
        let ask_to_resend = || {
            let retry = decision.retry?;
            let pending = admission.ask_to_resend(intent, &retry, limits::LONGEST_ASK)?;
            Some(Resend { retry, pending })
        };

        let accept =
            |id: Option<&String>| self.accept(request, intent.chat(), id.map(String::as_str));
        let unsent = |response| Delivery { outcome: Outcome::NotSent, response };
        let plan = match decision.course {
            Course::Forward(plan) => plan,
            Course::Refuse(finding) => {
                rest.resend = ask_to_resend();
                return self.refuse(request, &finding);
            }
            Course::Answer { id } => {
                let response = accept(id.as_ref());
                Box::pin(self.learn_stand_in(request, intent, &response)).await;
                return unsent(response);
            }
            Course::Replay { id, first } => {
                return unsent(recall.take_answer(first).unwrap_or_else(|| accept(id.as_ref())));
            }
        };

        let carried_out = self.carry_out(request, repair, (intent, &plan)).await;
        let mut delivery =
            carried_out.unwrap_or_else(|Unwritable| self.refuse(request, verdict.give_up_repair()));
        if plan.differs_from(message) {
            verdict.add(RuleId::Duplicate, Action::Redirect, REDIRECTED);
        }
        let is_delivered = matches!(delivery.outcome, Outcome::Delivered(_));
        if is_delivered && !self.is_awaited() {
            recall.keep_answer(self.exchange.id, &delivery.response);
        }

        let settled = self.settle(intent, &plan, &delivery.outcome).await;
        self.plan_cleanup((request, intent), &settled.cleanup, &mut rest.follow_up);
        if let Some(receipt) = settled.echoed {
            verdict.add(RuleId::Duplicate, Action::Redirect, ECHOED);
            delivery.response = accept(message.targets.first().or(receipt.message_id.as_ref()));
            delivery.outcome = Outcome::Delivered(receipt);
        } else if delivery.outcome == Outcome::Unknown {
            rest.resend = ask_to_resend();
        } else if is_delivered
            && message.act != Act::Send
            && (plan.act, &plan.targets) != (message.act, &message.targets)
        {
            // The caller goes on knowing its message by the id that it was given.
            delivery.response = accept(message.targets.first());
        }
        delivery
    }

    fn answer(&self, response: Response<Body>) {
        if let Some(caller) = self.caller.lock().take() {
            let _ = caller.send(response);
        }
    }

    /// Whether the caller is still there, and has had no answer yet.
    fn is_awaited(&self) -> bool {
        self.caller.lock().as_ref().is_some_and(|caller| !caller.is_closed())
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
