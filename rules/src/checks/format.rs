//! `format.code_block` and `format.table`: Markdown that WhatsApp shows badly, and its repair.

use std::borrow::Cow;
use std::ops::Range;

use crate::markup::{Link, Mark, MarkKind};
use crate::policy::Format;
use crate::{Action, Markup, Message, RuleId, Splice, Text, Verdict};

/// Returns whether it changed a text.
pub(super) fn check(message: &mut Cow<'_, Message>, rules: &Format, verdict: &mut Verdict) -> bool {
    let mut is_changed = false;
    for index in 0..message.texts.len() {
        let text = &message.texts[index];
        if text.markup() == Markup::WhatsApp
            && text.role.is_main()
            && let Cow::Owned(reformatted) = reformat(text, rules, verdict)
        {
            message.to_mut().texts[index] = reformatted;
            is_changed = true;
        }
    }
    is_changed
}

fn reformat<'a>(text: &'a Text, rules: &Format, verdict: &mut Verdict) -> Cow<'a, Text> {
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
    for step in [headings, marks] {
        let splices = step(text.raw());
        if !splices.is_empty() {
            text.to_mut().edit(&splices);
        }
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

fn headings(raw: &str) -> Vec<Splice> {
    let bold = |(range, line): Line<'_>| {
        let title = line.strip_prefix('#')?.trim_start_matches('#').strip_prefix(' ')?;
        let title = title.replace("**", "");
        (!title.trim().is_empty()).then(|| Splice::new(range, format!("**{}**", title.trim())))
    };
    prose_lines(raw).filter_map(bold).collect()
}

fn marks(raw: &str) -> Vec<Splice> {
    let rendered = Markup::Markdown.read(raw);
    let marks: Vec<Mark> = rendered.marks(raw).collect();
    // A single star is italic in Markdown and bold in WhatsApp. Double ones tell which was meant.
    let is_markdown = marks.iter().any(|mark| &raw[mark.open.clone()] == "**");
    let spaces: Vec<_> = memchr::memchr_iter(b' ', rendered.text().as_bytes()).collect();
    let has_space = |shown: &Range<usize>| {
        let next = spaces.get(spaces.partition_point(|&space| space < shown.start));
        next.is_some_and(|&space| space < shown.end)
    };
    let mut splices = Vec::new();
    for Mark { mut open, close, shown, kind } in marks {
        let (before, after) = (&raw[..open.start], &raw[close.end..]);
        let in_word =
            before.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric);
        let (opening, closing) = match (kind, &raw[open.clone()]) {
            // `2**3 + 4**2` and `__init__` are no Markdown.
            (MarkKind::Style, _) if in_word => continue,
            (MarkKind::Style, "__") if !has_space(&shown) => continue,
            (MarkKind::Style, "**" | "__") => ("*", "*".to_owned()),
            (MarkKind::Style, "~~") => ("~", "~".to_owned()),
            (MarkKind::Style, "*") if is_markdown => ("_", "_".to_owned()),
            (MarkKind::CodeBlock, fence) if fence.ends_with('\n') && fence != "```\n" => {
                ("```\n", raw[close.clone()].to_owned())
            }
            (MarkKind::Link, "[") => {
                let ahead_of_image = before.strip_suffix('!');
                open.start -= usize::from(
                    ahead_of_image.is_some_and(|it| !it.ends_with(char::is_alphanumeric)),
                );
                let links = rendered.links();
                let after = links.partition_point(|link| link.raw_target.start < close.start);
                let Some(Link { target, .. }) = links.get(after) else { continue };
                let shows_target = rendered.text()[shown] == *target;
                ("", if shows_target { String::new() } else { format!(" ({target})") })
            }
            _ => continue,
        };
        splices.extend([Splice::new(open, opening), Splice::new(close, closing)]);
    }
    splices.sort_by_key(|splice| splice.range.start);
    splices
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
    use crate::{Mode, Role, RuleFile};

    fn judged(rules: &str, raw: &str) -> (String, Vec<String>) {
        let (file, mut verdict) = (RuleFile::parse(rules).unwrap(), Verdict::new(Mode::Enforce));
        let text = Text::new("text", Role::Body, raw, Markup::WhatsApp);
        let text = reformat(&text, &file.policy("a").format, &mut verdict).raw().to_owned();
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
            "2**3 + 4**2",
            "__init__.py",
            "a | b\n---",
        ] {
            assert_eq!(judged("format.table = 'reformat'", raw), (raw.into(), vec![]));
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
