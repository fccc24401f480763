//! The stateless checks. Each is a function of one message or tool call, and the policy.

mod code;
mod destination;
pub mod egress;
mod format;
mod internal;
mod length;
mod mass_mention;
mod notice;
mod outflow;
mod pii;
pub mod preview;
mod runaway;
mod shown;

use std::borrow::Cow;

pub use self::length::Split;
pub use self::notice::Notice;
pub use self::outflow::{KnownValues, Outflow};
pub use self::pii::{excerpt, masked};
pub(crate) use self::pii::{mask, shortened};
pub use self::shown::ShownCall;
use crate::file::Operator;
use crate::pii::Secrets;
use crate::{Chat, Message, Mode, Policy, RuleId, Text, ToolCall, Verdict, detect};

/// What a message is judged against, besides the policy.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// The chat, by its real id if the message used an alias.
    pub chat: &'a Chat,
    /// The operator's own secrets.
    pub secrets: &'a Secrets,
    pub operator: &'a Operator,
    /// For an append, the end of the text that was streamed before it.
    pub earlier: &'a str,
}

/// A message as it should go out.
pub struct Repair<'a> {
    /// Borrowed where nothing was changed.
    pub message: Cow<'a, Message>,
    pub split: Option<Split>,
    /// Nothing is left of it, so nothing is sent.
    pub is_empty: bool,
    /// Known in observe mode too.
    pub notice: Option<Box<Notice>>,
}

impl<'a> Repair<'a> {
    pub fn none(message: &'a Message) -> Self {
        Self { message: Cow::Borrowed(message), split: None, is_empty: false, notice: None }
    }

    /// The main text of each message that goes out.
    pub fn main_texts(&self) -> &[Text] {
        match &self.split {
            _ if self.is_empty => &[],
            Some(split) => &split.parts,
            None => self.message.texts.get(..1).unwrap_or_default(),
        }
    }

    pub fn changes_anything(&self) -> bool {
        matches!(self.message, Cow::Owned(_)) || self.split.is_some()
    }
}

/// Each check sees the repairs of those before it. So what is stripped cannot leak, what is masked
/// cannot be cut in two, and lengths are final.
pub fn judge_message<'a>(
    message: &'a Message,
    policy: &Policy,
    context: Context<'_>,
) -> (Verdict, Repair<'a>) {
    let (mut verdict, mut repair) = (Verdict::new(policy.mode), Repair::none(message));
    if message.writes_to_chat() {
        destination::check(message.channel, context.chat, &policy.destination, &mut verdict);
    }
    repair.is_empty = internal::check(&mut repair.message, &policy.internal, &mut verdict);
    notice::check(&mut repair, &policy.notice, context, &mut verdict);
    runaway::check(&mut repair.message, policy.runaway, &mut verdict);
    pii::check(&mut repair.message, &policy.pii, context, &mut verdict);
    if format::check(&mut repair.message, &policy.format, &mut verdict) {
        // Reformatting can hide signs that stood between the halves of a value.
        pii::check(&mut repair.message, &policy.pii, context, &mut verdict);
    }
    mass_mention::check(&mut repair.message, policy.mass_mention, &mut verdict);
    repair.split = length::check(&repair.message, policy, &mut verdict);
    if message.act.speaks() && !repair.is_empty {
        verdict.add(RuleId::Review, policy.review.action, REVIEWED);
    }
    detect::grade_outbound(&mut verdict);
    if policy.mode == Mode::Observe {
        repair = Repair { notice: repair.notice, ..Repair::none(message) };
    }
    (verdict, repair)
}

/// Judges a call alone and by one policy, with none of the operator's own secrets.
pub fn judge_tool_call(call: &ToolCall, policy: &Policy) -> Verdict {
    let tool = policy.tool(call);
    let mut verdict = detect::judge_alone(&tool, policy);
    let known = KnownValues { secrets: &Secrets::default(), placeholders: &[] };
    for outflow in Outflow::all(&tool, None) {
        verdict.extend(outflow.judge(policy, known, false).findings);
    }
    verdict
}

/// The verdict on a send or a tool call that could not be decoded.
pub fn judge_unreadable(reason: impl Into<String>, policy: &Policy) -> Verdict {
    let mut verdict = Verdict::new(policy.mode);
    verdict.add(RuleId::Unreadable, policy.unreadable.action, reason);
    verdict
}

const REVIEWED: &str = "The operator reviews every message here.";
