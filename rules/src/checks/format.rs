//! `format.*`: markup that a channel would refuse or show badly, and its repair.

use std::borrow::Cow;
use std::ops::Range;

use crate::policy::Format;
use crate::{Action, Channel, Markup, Message, RuleId, Splice, Text, Verdict};

/// Returns whether it changed a text.
pub(super) fn check(message: &mut Cow<'_, Message>, rules: &Format, verdict: &mut Verdict) -> bool {
    let mut is_changed = false;
    for index in 0..message.texts.len() {
        let text = &message.texts[index];
        let judged = match (text.markup(), rules.markup.action) {
            (Markup::WhatsApp, _) if text.role.is_main() => for_whatsapp(text, rules, verdict),
            (_, action) if action == Action::Off || !text.role.is_prose() => continue,
            // Discord takes messages in Slack's form too, and shows their Markdown.
            (Markup::Slack, action) if message.channel == Channel::Slack => {
                for_slack(text, action, verdict)
            }
            (markup, action) if !markup.accepts(text.raw()) => for_telegram(text, action, verdict),
            _ => continue,
        };
        if let Cow::Owned(reformatted) = judged {
            message.to_mut().texts[index] = reformatted;
            is_changed = true;
        }
    }
    is_changed
}

fn for_telegram<'a>(text: &'a Text, action: Action, verdict: &mut Verdict) -> Cow<'a, Text> {
    if action != Action::Reformat {
        let reason = "Telegram refuses this markup, so escape its signs and close its marks.";
        verdict.add(RuleId::Markup, action, reason);
        return Cow::Borrowed(text);
    }
    verdict.add(RuleId::Markup, action, "Markup that Telegram refuses was mended.");
    Cow::Owned(text.mended())
}

fn for_slack<'a>(text: &'a Text, action: Action, verdict: &mut Verdict) -> Cow<'a, Text> {
    let (splices, mut text) = (Markup::Slack.convert_markdown(text.raw()), Cow::Borrowed(text));
    if splices.is_empty() {
        return text;
    }
    let reason = if action == Action::Reformat {
        text.to_mut().edit(&splices);
        "Markdown was turned into what Slack shows."
    } else {
        "Slack shows Markdown as it is written, so use *bold*, ~strike~ and <url|label>."
    };
    verdict.add(RuleId::Markup, action, reason);
    text
}

fn for_whatsapp<'a>(text: &'a Text, rules: &Format, verdict: &mut Verdict) -> Cow<'a, Text> {
    let mut text = Cow::Borrowed(text);
    let (has_code, tables) = (text.raw().contains("```"), tables(text.raw()));
    let (on_table, on_code) = (rules.table.action, rules.code_block.action);
    if !tables.is_empty() && on_table != Action::Reformat {
        verdict.add(RuleId::Table, on_table, "WhatsApp cannot show a table, so write it as lines.");
    }
    if has_code && on_code != Action::Reformat {
        let reason = "Code blocks read badly on WhatsApp, so write it as text.";
        verdict.add(RuleId::CodeBlock, on_code, reason);
    }

    // Either rule, once set to `reformat`, converts the rest of the Markdown too.
    let rule = match (on_table == Action::Reformat, on_code == Action::Reformat) {
        (false, false) => return text,
        (true, true) if has_code && tables.is_empty() => RuleId::CodeBlock,
        (true, _) => RuleId::Table,
        (false, true) => RuleId::CodeBlock,
    };
    if on_table == Action::Reformat && !tables.is_empty() {
        text.to_mut().edit(&tables);
    }
    let splices = Markup::WhatsApp.convert_markdown(text.raw());
    if !splices.is_empty() {
        text.to_mut().edit(&splices);
    }
    if matches!(text, Cow::Owned(_)) {
        verdict.add(rule, Action::Reformat, "Markdown was turned into what WhatsApp shows.");
    }
    text
}

/// Each table as a line for each row, with every value beside its heading.
fn tables(raw: &str) -> Vec<Splice> {
    if !raw.contains('|') {
        return Vec::new();
    }
    let lines: Vec<_> = prose_lines(raw).collect();
    let is_rule = |line: &str| {
        let dashes = |cell: String| cell.contains('-') && cell.chars().all(|c| "-:".contains(c));
        line.contains('|') && cells(line).all(dashes)
    };
    let in_one_table = |(a, _): &Line<'_>, (b, next): &Line<'_>| {
        raw[a.clone()].contains('|') && next.contains('|') && b.start <= a.end + 2
    };
    let as_lines = |run: &[Line<'_>]| {
        let rule = 1 + run.iter().skip(1).position(|(_, line)| is_rule(line))?;
        let ((start, header), (end, _)) = (&run[rule - 1], run.last()?);
        let headings: Vec<String> =
            cells(header).map(|cell| cell.chars().take(HEADING_CHARS).collect()).collect();
        let rows: Vec<String> =
            run[rule + 1..].iter().map(|(_, row)| labelled(&headings, row)).collect();
        Some(Splice::new(
            start.start..end.end,
            if rows.is_empty() { headings.join(" · ") } else { rows.join("\n") },
        ))
    };
    lines.chunk_by(in_one_table).filter_map(as_lines).collect()
}

fn labelled(headings: &[String], row: &str) -> String {
    let values = cells(row).enumerate().filter(|(_, value)| !value.is_empty());
    let values = values.map(|(column, value)| {
        match headings.get(column).filter(|heading| !heading.is_empty()) {
            Some(heading) => format!("{heading}: {value}"),
            None => value,
        }
    });
    format!("• {}", values.collect::<Vec<_>>().join(" · "))
}

fn cells(line: &str) -> impl Iterator<Item = String> {
    let line = line.trim();
    let line = line.strip_prefix('|').unwrap_or(line);
    let line = line.strip_suffix('|').filter(|rest| !rest.ends_with('\\')).unwrap_or(line);
    let mut escaped = false;
    let is_border = move |c: char| !std::mem::replace(&mut escaped, c == '\\') && c == '|';
    line.split(is_border).map(|cell| cell.trim().replace("\\|", "|"))
}

type Line<'a> = (Range<usize>, &'a str);

/// The lines outside code blocks.
fn prose_lines(raw: &str) -> impl Iterator<Item = Line<'_>> {
    let (mut start, mut in_code) = (0, false);
    raw.split_inclusive('\n').filter_map(move |whole| {
        let line = whole.trim_end_matches(['\r', '\n']);
        let (range, fences) = (start..start + line.len(), line.matches("```").count());
        start += whole.len();
        in_code ^= fences % 2 == 1;
        (!in_code && fences % 2 == 0).then_some((range, line))
    })
}

/// A heading is repeated in every row, so this bounds how much a table can grow.
const HEADING_CHARS: usize = 60;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Act, Chat, Mode, Role, RuleFile};

    fn judged(rules: &str, raw: &str) -> (String, Vec<String>) {
        let (file, mut verdict) = (RuleFile::parse(rules).unwrap(), Verdict::new(Mode::Enforce));
        let text = Text::new("text", Role::Body, raw, Markup::WhatsApp);
        let text = for_whatsapp(&text, &file.policy("a").format, &mut verdict).raw().to_owned();
        (
            text,
            verdict
                .findings
                .iter()
                .map(|found| format!("{} {}", found.action.name(), found.rule))
                .collect(),
        )
    }

    #[test]
    fn markdown_becomes_what_whatsapp_shows() {
        for (raw, expected) in [
            (
                "Plan:\n| Day | Job |\n|---|:-:|\n| Mon | **Mow** |\n| Tue | a \\| b |\nEnd",
                "Plan:\n• Day: Mon · Job: *Mow*\n• Day: Tue · Job: a | b\nEnd",
            ),
            ("A | B\r\n--|--\r\n1 | \r\n", "• A: 1\r\n"),
            ("![Map](https://a.example/m.png)", "Map (https://a.example/m.png)"),
            ("## **Big** news\n~~old~~ and *new*", "*Big news*\n~old~ and _new_"),
            (
                "[Docs](https://a.example/x_y) or [https://b.example](https://b.example)",
                "Docs (https://a.example/x_y) or https://b.example",
            ),
            ("```sh\n# a | b\n--|--\n**x**\n```", "```\n# a | b\n--|--\n**x**\n```"),
        ] {
            assert_eq!(judged("format.table = 'reformat'", raw).0, expected);
        }
    }

    #[test]
    fn whatsapps_own_marks_are_left_alone() {
        for raw in [
            "*Packing*\n- _warm_ coat\n- ~umbrella~",
            "this | that",
            "#1 choice",
            "2 ** 3",
            "**/*.py or src/**",
            "2**3 + 4**2",
            "__init__.py",
            "a | b\n---",
        ] {
            assert_eq!(judged("format.table = 'reformat'", raw), (raw.into(), vec![]));
        }
    }

    #[test]
    fn markup_is_flagged_by_default_and_mended_on_request() {
        let run = |rules: &str, channel, markup, raw: &str| {
            let (file, mut verdict) =
                (RuleFile::parse(rules).unwrap(), Verdict::new(Mode::Enforce));
            let mut message = Message::new(channel, Act::Edit, Chat::shared("1"));
            message.texts.push(Text::new("caption", Role::Detail, raw, markup));
            let mut message = Cow::Borrowed(&message);
            let is_changed = check(&mut message, &file.policy("a").format, &mut verdict);
            let sent = message.texts[0].raw().to_owned();
            assert_eq!(is_changed, sent != raw);
            (sent, verdict.findings.first().map(|found| found.action))
        };
        let (on, off) = ("format.markup = 'reformat'", "format.markup = 'off'");
        for (channel, markup, raw, mended) in [
            (Channel::Telegram, Markup::TelegramHtml, "a < b", "a &lt; b"),
            (Channel::Slack, Markup::Slack, "**Done**", "*Done*"),
        ] {
            assert_eq!(run("", channel, markup, raw), (raw.into(), Some(Action::Flag)));
            assert_eq!(run(off, channel, markup, raw), (raw.into(), None));
            assert_eq!(run(on, channel, markup, raw), (mended.into(), Some(Action::Reformat)));
        }
        for (channel, markup, raw) in [
            (Channel::Telegram, Markup::TelegramMarkdown, "**Taken** as_it_is"),
            (Channel::Slack, Markup::Markdown, "**Done**"),
            (Channel::Slack, Markup::Plain, "**Done**"),
            (Channel::Discord, Markup::Slack, "**Done**"),
        ] {
            assert_eq!(run(on, channel, markup, raw), (raw.into(), None));
        }
    }

    #[test]
    fn by_default_they_are_flagged() {
        let raw = "| a |\n|---|\n| 1 |\n```gate```";
        assert_eq!(
            judged("", raw),
            (raw.into(), vec!["flag format.table".into(), "flag format.code_block".into()])
        );
    }
}
