//! Where the operator's word meets traffic: halts, and messages that wait for approval.

use outwarden_rules::checks::masked;
use outwarden_rules::conversation::{Intent, is_escalation};
use outwarden_rules::halt::{self, Halts};
use outwarden_rules::ledger::Key;
use outwarden_rules::policy::Answer;
use outwarden_rules::{
    Action, Channel, Chat, Credential, Markup, Message, Policy, Role, Text, Verdict,
};

use crate::approvals::Subject;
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

    /// The last word on a message that holds its lock: the operator's, if asked, and then a halt's.
    pub(crate) async fn clear(
        &self,
        config: &Config,
        agent: &str,
        (message, intent): (&Message, &Intent<'_>),
        verdict: &mut Verdict,
    ) {
        let policy = intent.policy();
        let subject = || {
            let texts = message
                .texts
                .iter()
                .map(Text::raw)
                .chain(message.media.iter().chain(&message.targets).map(String::as_str));
            let place = [message.thread.as_deref(), message.reply_to.as_deref()]
                .map(Option::unwrap_or_default);
            let parts = [agent, message.channel.name(), &message.chat.id, &message.account]
                .into_iter()
                .chain(place)
                .chain(texts);
            let plain = |text: &str| {
                let text = Text::new("text", Role::Body, text, Markup::Plain);
                masked(&text, &message.credentials, &policy.pii, &config.secrets)
            };
            let shown = message.texts.iter().filter(|text| text.role != Role::Data);
            let shown = shown.flat_map(|text| {
                let links = text.reading().links().iter().map(|link| plain(&link.target));
                [masked(text, &message.credentials, &policy.pii, &config.secrets)]
                    .into_iter()
                    .chain(links)
            });
            let media = message.media.iter().map(|item| plain(item));
            Subject {
                payload: self.keyer.key(parts.map(str::as_bytes)),
                unplaced: None,
                door: None,
                target: format!("{} {}", message.channel.name(), config.chat_label(agent, message)),
                content: shown.chain(media).collect::<Vec<_>>().join("\n"),
            }
        };
        let is_asked = verdict.refusal().is_some();
        self.ask(agent, policy.ask_timeout, verdict, subject).await;
        let halted = match (message.act.speaks(), is_asked) {
            (true, true) => self.late_halt(agent, intent).await,
            (true, false) => self.halt(agent, Answer::Error),
            (false, _) => None,
        };
        if let Some(halted) = halted {
            *verdict = halted;
        }
    }
}
