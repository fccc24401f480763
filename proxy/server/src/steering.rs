//! Applies halts to messages, and passes escalations on to the operator.

use outwarden_rules::checks::masked;
use outwarden_rules::conversation::{Intent, is_escalation};
use outwarden_rules::halt::{self, Halts};
use outwarden_rules::ledger::Key;
use outwarden_rules::policy::Answer;
use outwarden_rules::{Action, Channel, Chat, Credential, Policy, Role, Text, Verdict};

use crate::config::Config;
use crate::orders::place_name;
use crate::{Proxy, now};

impl Proxy {
    pub(crate) fn halts(&self) -> Halts {
        self.store.glance(Halts::SCOPE, now(), Halts::read)
    }

    /// The verdict that takes the place of any other, if the agent is halted.
    pub(crate) fn halt(&self, agent: &str, answer: Answer) -> Option<Verdict> {
        self.halts().cover(agent).then(|| halt::verdict(answer))
    }

    /// The same for a send that has waited, in which time its chat may have been stopped too.
    pub(crate) async fn late_halt(&self, agent: &str, intent: &Intent<'_>) -> Option<Verdict> {
        let stopped = self.store.note(intent.scope(), now(), |ledger| intent.is_stopped(ledger));
        match stopped.await {
            Ok(true) => Some(halt::verdict(Answer::Error)),
            _ => self.halt(agent, Answer::Error),
        }
    }

    /// Passes an `[ESCALATION_NOTICE]` on, where markers are in use.
    pub(crate) fn relay_escalation(
        &self,
        config: &Config,
        policy: &Policy,
        (author, (channel, chat)): (&str, (Channel, &Chat)),
        texts: &[Text],
        credentials: &[Credential],
    ) {
        if policy.markers.action != Action::Off
            && let Some(text) = texts.iter().find(|it| it.role != Role::Data && is_escalation(it))
        {
            let said = masked(text, credentials, &policy.pii, &config.secrets);
            let Key(topic) = self.keyer.key([&chat.id, &said].map(String::as_bytes));
            self.tell_operator(
                format!("escalation {:032x}", u128::from_le_bytes(topic)),
                format!("{author} escalates in {}: {said}", place_name(config, channel, chat)),
            );
        }
    }
}
