//! Where the operator's word meets traffic: halts, and messages that wait for approval.

use outwarden_rules::checks::masked;
use outwarden_rules::halt::{self, Halts};
use outwarden_rules::policy::Answer;
use outwarden_rules::{Message, Policy, Role, Text, Verdict};

use crate::approvals::Subject;
use crate::config::Config;
use crate::record::chat_label;
use crate::{Proxy, now};

impl Proxy {
    pub(crate) async fn halts(&self) -> Halts {
        self.store
            .transact(Halts::SCOPE, now(), |ledger| Halts::read(ledger))
            .await
            .unwrap_or_default()
    }

    /// The verdict that takes the place of any other, if the agent is halted.
    pub(crate) async fn halt(&self, agent: &str, answer: Answer) -> Option<Verdict> {
        self.halts().await.cover(agent).then(|| halt::verdict(answer))
    }

    /// The last word on a message that holds its lock: the operator's, if asked, and then a halt's.
    pub(crate) async fn clear(
        &self,
        config: &Config,
        agent: &str,
        (message, policy): (&Message, &Policy),
        verdict: &mut Verdict,
    ) {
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
            let shown = message.texts.iter().filter(|text| text.role != Role::Data);
            let shown = shown.flat_map(|text| {
                let links =
                    text.reading().links().iter().map(|link| config.masked(&link.target, policy));
                [masked(text, &message.credentials, &policy.pii, &config.secrets)]
                    .into_iter()
                    .chain(links)
            });
            let media = message.media.iter().map(|item| config.masked(item, policy));
            Subject {
                payload: self.keyer.key(parts.map(str::as_bytes)),
                unplaced: None,
                door: None,
                target: format!("{} {}", message.channel.name(), chat_label(message)),
                content: shown.chain(media).collect::<Vec<_>>().join("\n"),
            }
        };
        self.ask(agent, policy.ask_timeout, verdict, subject).await;
        if message.act.speaks()
            && let Some(halted) = self.halt(agent, Answer::Error).await
        {
            *verdict = halted;
        }
    }
}
