//! `mass_mention`: `@everyone`, `@here` and `<!channel>`, which notify a whole chat.

use std::borrow::Cow;
use std::cell::LazyCell;

use memchr::memchr2_iter;

use super::code::code_in;
use crate::policy::Rule;
use crate::{Action, Markup, Message, RuleId, Splice, Text, Verdict};

pub(super) fn check(message: &mut Cow<'_, Message>, rule: Rule, verdict: &mut Verdict) {
    let forms = message.channel.quirks().mass_mentions;
    if rule.action == Action::Off || forms.is_empty() {
        return;
    }
    for index in 0..message.texts.len() {
        let splices = muted(&message.texts[index], forms, message.pings_by_name);
        if splices.is_empty() {
            continue;
        }
        if rule.action != Action::Strip {
            let reason = "The message notifies the whole chat, so mention only who must know.";
            return verdict.add(RuleId::MassMention, rule.action, reason);
        }
        message.to_mut().texts[index].edit(&splices);
        let reason = "A mention of the whole chat was made to notify nobody.";
        verdict.add(RuleId::MassMention, Action::Strip, reason);
    }
}

/// Edits after which each mention of one of `names` reads the same, and is only text.
fn muted(text: &Text, names: &[&str], pings_by_name: bool) -> Vec<Splice> {
    if !text.role.is_prose() || text.markup() == Markup::Plain {
        return Vec::new();
    }
    let (raw, code) = (text.raw(), LazyCell::new(|| code_in(text)));
    let in_code = |at| code.covers(text.rendered().shown_range(at..at).start);
    // Slack's blocks link names unless they are told not to.
    let pings_by_name = pings_by_name || text.markup() == Markup::Slack && !text.role.is_main();
    let has_commands = text.markup() != Markup::Discord;

    let (mut splices, mut next) = (Vec::new(), 0);
    for at in memchr2_iter(b'@', b'<', raw.as_bytes()) {
        let (before, rest) = raw.split_at(at);
        if at < next {
            continue;
        } else if let Some((name, len)) = command(rest, names).filter(|_| has_commands) {
            // Slack reads its commands before it looks for code.
            let with = match in_code(at) {
                true => format!("&lt;{}&gt;", &rest[1..len - 1]),
                false => format!("@{ZERO_WIDTH_SPACE}{name}"),
            };
            next = at + len;
            splices.push(Splice::new(at..next, with));
        } else if pings_by_name && is_mention(before, rest, names) && !in_code(at) {
            splices.push(Splice::new(at + 1..at + 1, ZERO_WIDTH_SPACE));
        }
    }
    splices
}

/// The name and the length of the `<!here>` or `<!here|label>` that starts `text`.
fn command<'a>(text: &'a str, names: &[&str]) -> Option<(&'a str, usize)> {
    let rest = text.strip_prefix("<!")?;
    let inner = &rest[..rest.find(['<', '>']).filter(|&end| rest[end..].starts_with('>'))?];
    let name = inner.split('|').next()?;
    names.iter().any(|it| it.eq_ignore_ascii_case(name)).then_some((name, inner.len() + 3))
}

/// Whether `text` starts with one of `names`, and not as a part of an address or a longer name.
fn is_mention(before: &str, text: &str, names: &[&str]) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric();
    let mut endings = names.iter().filter_map(|name| text.strip_prefix('@')?.strip_prefix(name));
    endings.any(|after| {
        let is_domain = after.strip_prefix(['.', '-']).is_some_and(|it| it.starts_with(is_word));
        let is_email = is_domain && before.ends_with(is_word);
        let in_link = || {
            let near = &before[before.ceil_char_boundary(before.len().saturating_sub(256))..];
            near.rsplit(char::is_whitespace).next().is_some_and(|word| word.contains("://"))
        };
        !(after.starts_with(is_word) || is_email || before.ends_with('/') && in_link())
    })
}

const ZERO_WIDTH_SPACE: &str = "\u{200b}";

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Channel, Role};

    fn sent(channel: Channel, markup: Markup, pings_by_name: bool, raw: &str) -> String {
        let text = Text::new("text", Role::Body, raw, markup);
        let splices = muted(&text, channel.quirks().mass_mentions, pings_by_name);
        Splice::apply(raw, &splices).replace(ZERO_WIDTH_SPACE, "·")
    }

    #[test]
    fn discords_names_are_broken_by_a_space_that_does_not_show() {
        let discord = |raw| sent(Channel::Discord, Markup::Discord, true, raw);
        assert_eq!(discord("**@everyone**, cc@here."), "**@·everyone**, cc@·here.");
        assert_eq!(discord("\\@everyone/@here请看"), "\\@·everyone/@·here请看");
        for kept in [
            "<@1300000000000000042> everyone here, @channel",
            "Write to ann@here.example or @heretic",
            "See https://a.example/@everyone",
            "Never type `@everyone` or <!here>",
        ] {
            assert_eq!(discord(kept), kept);
        }
        assert_eq!(sent(Channel::Discord, Markup::Discord, false, "@here"), "@here");
    }

    #[test]
    fn slacks_commands_become_text() {
        let slack = |raw| sent(Channel::Slack, Markup::Slack, false, raw);
        assert_eq!(slack("<!channel> <!here|@here> <!everyone>"), "@·channel @·here @·everyone");
        assert_eq!(slack("Type `<!here>`"), "Type `&lt;!here&gt;`");
        let kept = "<@U1> <!subteam^S1> <!date^1^{date}|today> &lt;!here&gt; @here <!here";
        assert_eq!(slack(kept), kept);
        assert_eq!(sent(Channel::Slack, Markup::Slack, true, "@channel"), "@·channel");
        assert_eq!(sent(Channel::Slack, Markup::Markdown, false, "<!here>"), "@·here");
    }
}
