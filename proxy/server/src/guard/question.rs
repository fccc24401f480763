//! A message as the operator is asked about it.

use outwarden_rules::checks::masked;
use outwarden_rules::ledger::Keyer;
use outwarden_rules::{Markup, Role, Text};

use super::Judged;
use crate::approvals::Subject;
use crate::record::Caller;

pub(super) fn about(
    Caller { agent, config, .. }: Caller<'_>,
    judged: &Judged<'_>,
    keyer: &Keyer,
) -> Subject {
    let message = &*judged.repair.message;
    let texts = message.texts.iter().map(Text::raw);
    let others = message.media.iter().chain(&message.targets).map(String::as_str);
    let place = [&message.thread, &message.reply_to].map(|id| id.as_deref().unwrap_or_default());
    let parts = [agent, message.channel.name(), &message.chat.id, &message.account];
    let parts = parts.into_iter().chain(place).chain(texts).chain(others).map(str::as_bytes);

    let mask =
        |text: &Text| masked(text, &message.credentials, &judged.policy.pii, &config.secrets);
    let plain = |text: &str| mask(&Text::new("text", Role::Body, text, Markup::Plain));
    let shown = message.texts.iter().filter(|text| text.role != Role::Data).flat_map(|text| {
        let links = text.rendered().values().map(|link| plain(&link.target));
        [mask(text)].into_iter().chain(links)
    });
    let media = message.media.iter().map(|item| plain(item));
    Subject {
        payload: keyer.key(parts.chain(message.unlisted.iter().map(|hash| &hash[..]))),
        kind: "message",
        is_retry: false,
        target: format!("{} {}", message.channel.name(), config.chat_label(agent, message)),
        content: shown.chain(media).collect::<Vec<_>>().join("\n"),
    }
}
