//! `runaway`: a model that is stuck writes one passage over and over, until its tokens run out.

use std::borrow::Cow;
use std::iter::successors;
use std::ops::Range;

use memchr::memmem;

use super::code::code_in;
use crate::policy::Rule;
use crate::{Act, Action, Message, RuleId, Splice, Text, Verdict};

pub(super) fn check(message: &mut Cow<'_, Message>, rule: Rule, verdict: &mut Verdict) {
    if rule.action == Action::Off || !matches!(message.act, Act::Send | Act::Edit | Act::Draft) {
        return;
    }
    for index in 0..message.texts.len() {
        let Some(cut) = without_loops(&message.texts[index]) else { continue };
        if rule.action != Action::Strip {
            let reason = "The message says one passage over and over, so say it once.";
            return verdict.add(RuleId::Runaway, rule.action, reason);
        }
        message.to_mut().texts[index] = cut;
        let reason = "The message said one passage over and over, and was cut after the first.";
        verdict.add(RuleId::Runaway, Action::Strip, reason);
    }
}

/// A model may leave one loop for another. `None` if there is no loop.
fn without_loops(text: &Text) -> Option<Text> {
    let cut = |text: &Text| {
        let repeats = Splice::new(repeats_in(text)?, "");
        let mut cut = text.clone();
        cut.edit(&text.rendered().splices(text.raw(), &[repeats]));
        Some(cut)
    };
    successors(cut(text), cut).take(MAX_LOOPS).last()
}

/// The shown text that only says again what stands before it.
fn repeats_in(text: &Text) -> Option<Range<usize>> {
    if !text.role.is_prose() || text.raw().len() < LEAST_IN_PROSE {
        return None;
    }
    let shown = text.rendered().text();
    // A loop takes up much of its text, so one of a few places must be inside it.
    let mut seen = 0;
    let runs = (1..PLACES).filter_map(|place| {
        let at = Some(place * shown.len() / PLACES).filter(|at| *at >= seen)?;
        Run::through(shown, at).inspect(|run| seen = run.range.end)
    });
    let run = runs.max_by_key(Run::repeated)?;

    // Data and drawings repeat for a reason, but then they come to an end.
    let never_ends = shown[run.range.end..].trim().is_empty();
    let is_prose = run.has_words() && !code_in(text).covers(run.range.start + run.period);
    let is_runaway = match is_prose {
        true => never_ends || 2 * run.range.len() >= shown.len(),
        false => never_ends && run.repeated() >= LEAST_IN_DATA,
    };
    is_runaway.then(|| if never_ends { run.first_end()..shown.len() } else { run.whole_copies() })
}

/// A stretch of a text that repeats itself every `period` bytes.
struct Run<'a> {
    text: &'a str,
    range: Range<usize>,
    period: usize,
}

impl<'a> Run<'a> {
    /// The long run that `at` is in. Its period is the way to where the text at `at` comes again.
    fn through(text: &'a str, at: usize) -> Option<Self> {
        let bytes = text.as_bytes();
        let (sample, later) = (bytes.get(at..at + SAMPLE)?, &bytes[at + 1..]);
        let runs = memmem::find_iter(later, sample).take(TRIES).map(|distance| {
            let (period, same) = (distance + 1, |(a, b): &(&u8, &u8)| a == b);
            let before = bytes[..at].iter().rev().zip(bytes[..at + period].iter().rev());
            let after = bytes[at..].iter().zip(&bytes[at + period..]);
            let start = text.ceil_char_boundary(at - before.take_while(same).count());
            let end = text.floor_char_boundary(at + period + after.take_while(same).count());
            Self { text, range: start..end, period }
        });
        // The space after the last copy is often trimmed, so that copy may be a little short.
        runs.into_iter().find(|run| {
            run.repeated() >= LEAST_IN_PROSE && run.range.len() + 2 >= COPIES * run.period
        })
    }

    fn repeated(&self) -> usize {
        self.range.len().saturating_sub(self.period)
    }

    fn passage(&self) -> &'a str {
        &self.text[self.range.start..self.range.start + self.period]
    }

    /// Whether it is more letters than anything else, as a row of data is not, and is no code.
    fn has_words(&self) -> bool {
        let signs = self.passage().chars().filter(|c| !c.is_whitespace());
        let (letters, others): (Vec<_>, Vec<_>) = signs.partition(|c| c.is_alphabetic());
        let is_code = others.contains(&';') && self.passage().contains('\n');
        letters.len() > others.len().max(1) && !is_code
    }

    /// Where the first copy ends. The run may begin in the middle of a sentence, by chance.
    fn first_end(&self) -> usize {
        let from = self.range.start + self.period;
        let is_stop = |c: char| "\n.!?。！？।؟".contains(c);
        let ends_at = |is_end: &dyn Fn(char) -> bool| {
            let is_there = self.passage().trim_end_matches(' ').ends_with(is_end);
            let next = self.passage().char_indices().find(|(_, c)| is_end(*c));
            if is_there { Some(from) } else { next.map(|(at, c)| from + at + c.len_utf8()) }
        };
        let end = ends_at(&is_stop).or_else(|| ends_at(&|c| !c.is_alphanumeric()));
        self.text[..end.unwrap_or(from)].trim_end().len()
    }

    fn whole_copies(&self) -> Range<usize> {
        let Range { start, end } = self.range;
        let copies = (end - start + 2) / self.period;
        let cut = ((copies - 1) * self.period).min(self.repeated());
        self.text.floor_char_boundary(end - cut)..end
    }
}

/// A passage that stands twice is a refrain or a quotation.
const COPIES: usize = 3;
/// In bytes that say nothing new.
const LEAST_IN_PROSE: usize = 600;
const LEAST_IN_DATA: usize = 2000;
/// This cap keeps the work linear.
const MAX_LOOPS: usize = 4;
const PLACES: usize = 8;
const SAMPLE: usize = 32;
/// A passage may repeat a phrase of its own, so the nearest match need not be the next copy.
const TRIES: usize = 8;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Markup, Role};

    fn cut_in(markup: Markup, raw: &str) -> String {
        let text = Text::new("text", Role::Body, raw, markup);
        without_loops(&text).unwrap_or(text).raw().to_owned()
    }

    fn cut(raw: &str) -> String {
        cut_in(Markup::Discord, raw)
    }

    #[test]
    fn a_loop_is_cut_after_its_first_passage() {
        let paragraph = "The pump is off. The pump is off because its valve is shut. ".repeat(4);
        let paragraph = paragraph + "Open it first.";
        for passage in
            ["I will check that now.", "我马上去查一下。", "Ещё раз проверю.", &paragraph]
        {
            for (gap, copies) in [(" ", 60), ("\n", 201), ("\n\n", 40)] {
                let looping = vec![passage; copies].join(gap);
                assert_eq!(cut(&looping), passage);
                assert_eq!(
                    cut(&format!("Here it is.{gap}{looping}")),
                    format!("Here it is.{gap}{passage}")
                );
                let broken_off = &looping[..looping.floor_char_boundary(looping.len() - 7)];
                assert_eq!(cut(broken_off), passage);
                assert_eq!(cut(&format!("{looping}{gap}Bye")), format!("{passage}{gap}Bye"));
            }
        }
    }

    #[test]
    fn a_long_answer_may_come_three_times_or_before_the_loop() {
        let answer: String = (0..30).map(|step| format!("Step {step} is done. ")).collect();
        assert_eq!(cut(answer.repeat(3).trim_end()), answer.trim_end());
        let looping = answer.clone() + &"Let me know. ".repeat(60);
        assert_eq!(cut(&looping), answer + "Let me know.");
    }

    #[test]
    fn one_loop_may_follow_another() {
        let looping = "Tea is fine. ".repeat(300) + &"So, is coffee? ".repeat(300);
        assert_eq!(cut(&looping), "Tea is fine. So, is coffee?");
    }

    #[test]
    fn a_sign_without_end_is_cut() {
        assert_eq!(cut(&format!("Done{}", "!".repeat(3000))), "Done!");
        assert_eq!(cut(&format!("Done {}", "🎉".repeat(900))), "Done 🎉");
    }

    #[test]
    fn markup_stays_whole() {
        let looping = format!("<b>Note:</b> {}", "It is <i>late</i> &amp; dark. ".repeat(90));
        let once = "<b>Note:</b> It is <i>late</i> &amp; dark.";
        assert_eq!(cut_in(Markup::TelegramHtml, &looping), once);
    }

    #[test]
    fn what_repeats_for_a_reason_is_kept() {
        let refrain = "Row on, row on, the tide is turning\n".repeat(4);
        let song: String = (1..9).map(|verse| format!("Verse {verse}\n{refrain}\n")).collect();
        let answer: String = (0..60).map(|step| format!("Step {step} is done. ")).collect();
        for kept in [
            song,
            answer.repeat(2),
            format!(
                "The log has:\n```\n{}```\nSo it never came up.",
                "waiting for db\n".repeat(90)
            ),
            format!("| Day | Job |\n{}", "|     |     |\n".repeat(70)),
            format!("zeros = [{}]", "0x00, ".repeat(900)),
            format!("while (more) {{\n{}}}", "    total += next(reader);\n".repeat(32)),
            "=".repeat(900),
        ] {
            assert_eq!(cut(&kept), kept);
        }
    }
}
