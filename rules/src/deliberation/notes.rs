//! A deliberation in words: its notes, and what the operator is told.

use super::{Deliberation, Outcome, line, paragraphs};
use crate::Time;

impl Deliberation {
    /// `deliberation-YYYY-MM-DD-HHMM`, by when it was opened, in UTC.
    pub fn notes_stem(&self) -> String {
        utc(self.opened, "deliberation-%Y-%m-%d-%H%M")
    }

    /// The notes in Markdown, once it has ended. What agents wrote is in code, so it is inert.
    pub fn notes(&self, room: &str) -> Option<String> {
        let end = self.end.as_ref()?;
        let moment = |time| utc(time, "%Y-%m-%d %H:%M:%S UTC");
        let mut facts = vec![
            format!("- Question: {}", code(&self.question)),
            format!("- Outcome: {}", end.outcome.sentence(code)),
            format!("- Opened: {}, by {}", moment(self.opened), code(&self.opener)),
            format!("- Ended: {}", moment(end.at)),
        ];
        facts.extend(listed("Options", self.options.iter().map(String::as_str)));
        facts.extend(listed("Rank", self.order.iter().map(String::as_str)));
        facts.extend(listed("No input from", self.silent()));

        let mut blocks = vec![format!("# Deliberation {} in {}", self.number, code(room))];
        blocks.push(facts.join("\n"));
        for round in self.inputs.chunk_by(|one, next| one.round == next.round) {
            blocks.push(format!("## Round {}", round[0].round));
            for input in round {
                let (agent, choice) = (code(&input.agent), code(&input.choice));
                blocks.push(format!("{agent} chose {choice} at {}.", utc(input.at, "%H:%M:%S")));
                blocks.extend((!input.text.is_empty()).then(|| code_block(&input.text)));
            }
        }
        Some(blocks.join("\n\n") + "\n")
    }

    pub fn start_notice(&self, room: &str) -> String {
        let Self { opener, number, question, .. } = self;
        format!("{opener} opened deliberation {number} in {room}: {}", quoted(question))
    }

    pub fn end_notice(&self, room: &str) -> Option<String> {
        let (number, question) = (self.number, quoted(&self.question));
        let outcome = self.end.as_ref()?.outcome.sentence(quoted);
        Some(format!("Deliberation {number} in {room} has ended. {outcome} It was on {question}."))
    }
}

impl Outcome {
    fn sentence(&self, quote: fn(&str) -> String) -> String {
        match self {
            Self::Agreed { choice } => format!("All who spoke agreed on {}.", quote(choice)),
            Self::Ranked { choice, agent } => {
                let (choice, agent) = (quote(choice), quote(agent));
                format!("They disagreed, so {choice} wins, by the rank of {agent}.")
            }
            Self::NoInput => "Nobody spoke, so nothing was decided.".to_owned(),
            Self::Stopped => "The operator stopped it, so nothing was decided.".to_owned(),
        }
    }
}

fn listed<'a>(label: &str, items: impl Iterator<Item = &'a str>) -> Option<String> {
    let items: Vec<_> = items.map(code).collect();
    (!items.is_empty()).then(|| format!("- {label}: {}", items.join(", ")))
}

fn quoted(text: &str) -> String {
    format!("“{}”", line(text))
}

/// A Markdown code span, with enough backticks that the text cannot close it.
fn code(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (ticks, pad) = ("`".repeat(longest_run + 1), if longest_run > 0 { " " } else { "" });
    format!("{ticks}{pad}{}{pad}{ticks}", line(text))
}

/// An indented code block, which unlike a fenced one cannot be closed by the text.
fn code_block(text: &str) -> String {
    let indented = |line: &str| format!("    {line}").trim_end().to_owned();
    paragraphs(text).lines().map(indented).collect::<Vec<_>>().join("\n")
}

fn utc(time: Time, format: &str) -> String {
    time.timestamp().strftime(format).to_string()
}
