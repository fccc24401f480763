//! A message after the checks that need no lock. `outwarden try` takes this step too.

use std::borrow::Cow;

use outwarden_rules::checks::{Context, Repair, judge_message};
use outwarden_rules::conversation::{Intent, Sender};
use outwarden_rules::ledger::Keyer;
use outwarden_rules::{Chat, Message, Policy, Verdict};

use super::Stream;
use crate::config::Config;

pub(crate) struct Judged<'a> {
    pub(crate) policy: &'a Policy,
    pub(crate) repair: Repair<'a>,
    /// The message's own chat, or the real one behind it where that is a name.
    pub(super) chat: Cow<'a, Chat>,
    /// For a piece of a streamed message, all of its pieces so far.
    whole: Option<Message>,
    /// For an append, the end of the pieces before it, as they came in.
    pub(crate) earlier: String,
}

impl<'a> Judged<'a> {
    pub(crate) fn new(
        config: &Config,
        policy: &'a Policy,
        message: &'a Message,
        chat: Cow<'a, Chat>,
        stream: &Stream,
    ) -> (Self, Verdict) {
        let context = Context {
            chat: &chat,
            secrets: &config.secrets,
            operator: &config.rules.operator,
            earlier: &stream.unmasked_end,
        };
        let (verdict, repair) = judge_message(message, policy, context);
        let (whole, earlier) = (stream.whole(&repair.message), stream.unmasked_end.clone());
        (Self { policy, repair, chat, whole, earlier }, verdict)
    }

    /// As the chat will show it.
    pub(super) fn message(&self) -> &Message {
        self.whole.as_ref().unwrap_or(&self.repair.message)
    }

    pub(crate) fn intent<'i>(&'i self, keyer: &'i Keyer, sender: Sender<'i>) -> Intent<'i> {
        let chat = Cow::Borrowed(&*self.chat);
        Intent::new(self.message(), chat, self.policy, keyer, sender).repaired(&self.repair)
    }
}
