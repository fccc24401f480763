//! What is wrong with a rule file, where, and what to do about it.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;
use toml::de::DeValue;

use super::typos;
use crate::pii::masked_in_place;

#[derive(Clone, Debug)]
pub struct Problem {
    pub severity: Severity,
    pub message: String,
    pub help: Option<String>,
    location: Location,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug)]
enum Location {
    /// Its keys. Merged scopes have no spans, so the span is looked up when it is rendered.
    Path(Vec<String>),
    Span(Option<Range<usize>>),
}

impl Problem {
    pub fn error(path: &[&str], message: impl Into<String>) -> Self {
        let location = Location::Path(path.iter().map(|&key| key.to_owned()).collect());
        Self { severity: Severity::Error, message: message.into(), help: None, location }
    }

    pub fn warning(path: &[&str], message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(path, message) }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Names the closest of `known` to what was `written`, or else lists them all.
    pub fn suggest<'a>(self, written: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        self.help(suggestion(written, known))
    }

    /// A compiler-style report: file, line, the text in question and the remedy.
    pub fn render(&self, file_name: &str, source: &str) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let location = AnnotationKind::Primary.span(self.span(source).unwrap_or_default());
        // Mask the source: the report is logged, and a token may have been pasted into the file.
        let report = Group::with_title(level.primary_title(masked_in_place(&self.message)))
            .element(Snippet::source(masked_in_place(source)).path(file_name).annotation(location))
            .elements(self.help.iter().map(|help| Level::HELP.message(help)));
        Renderer::plain().render(&[report])
    }

    pub(super) fn syntax(error: &toml::de::Error, source: &str) -> Self {
        let problem =
            Self { location: Location::Span(error.span()), ..Self::error(&[], error.message()) };
        problem.help(typos::remedy(error.message(), source, error.span().unwrap_or_default()))
    }

    fn of_serde(error: &SerdeError) -> Self {
        let keys = error.path().iter().map(|segment| match segment {
            Segment::Seq { index } => index.to_string(),
            key => key.to_string(),
        });
        let message = error.inner().message();
        // serde gives the alternatives only in prose: "unknown field `a`, expected `b` or `c`".
        let mut quoted = message.split('`').skip(1).step_by(2);
        let problem = match quoted.next() {
            Some(key) if message.starts_with("unknown field") => Self::unknown_key(key, quoted),
            Some(word) if message.starts_with("unknown variant") => {
                Self::error(&[], format!("unknown value `{word}`")).suggest(word, quoted)
            }
            Some(key) if message.starts_with("missing field") => {
                Self::error(&[], format!("`{key}` is missing")).help("add it to this table")
            }
            _ if ["usize", "u32", "u64", "f32", "f64"].iter().any(|it| message.ends_with(it)) => {
                let number = if message.contains("expected f") { "number" } else { "whole number" };
                Self::error(&[], format!("expected a {number} from 0 up, without quotes"))
            }
            Some(_) if message.ends_with("expected a string") => {
                Self::error(&[], message).help("put it in quotes")
            }
            _ => Self::error(&[], message.replace("a sequence", "a list, such as [\"a\", \"b\"]")),
        };
        Self { location: Location::Path(keys.collect()), ..problem }
    }

    pub(super) fn unknown_key<'a>(key: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        Self::error(&[key], format!("unknown key `{key}`")).suggest(key, known)
    }

    /// Moves a problem that was found inside a table to that table's place in the file.
    pub(super) fn under(mut self, parent: &[&str]) -> Self {
        if let Location::Path(path) = &mut self.location {
            path.splice(..0, parent.iter().map(|&key| key.to_owned()));
        }
        self
    }

    /// Where it is in `source`: at the last key of its path that the file has.
    pub(super) fn span(&self, source: &str) -> Option<Range<usize>> {
        let path = match &self.location {
            Location::Span(span) => return span.clone(),
            Location::Path(path) => path,
        };
        let root = DeValue::Table(toml::de::DeTable::parse(source).ok()?.into_inner());
        let steps = path.iter().scan(&root, |parent, key| {
            let (span, value) = match *parent {
                DeValue::Table(table) => {
                    let (key, value) = table.iter().find(|(name, _)| name.get_ref() == key)?;
                    (key.span(), value)
                }
                DeValue::Array(items) => {
                    items.get(key.parse::<usize>().ok()?).map(|item| (item.span(), item))?
                }
                _ => return None,
            };
            *parent = value.get_ref();
            Some(span)
        });
        steps.last()
    }
}

pub(super) fn suggestion<'a>(written: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let likeness = |name: &str| strsim::jaro_winkler(&written.to_lowercase(), &name.to_lowercase());
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(name) if likeness(name) > 0.8 => format!("did you mean `{name}`?"),
        _ => format!("use one of `{}`", known.join("`, `")),
    }
}

/// Reads `value` as a `T`, with a failure placed at the key that caused it. A word that is chosen
/// from a list may be in any letter case.
pub(super) fn deserialize<T: DeserializeOwned>(
    value: impl Into<toml::Value>,
) -> Result<T, Problem> {
    let mut value = value.into();
    loop {
        match serde_path_to_error::deserialize(value.clone()) {
            Err(error) if lower_unknown_word(&mut value, &error).is_some() => {}
            read => return read.map_err(|error| Problem::of_serde(&error)),
        }
    }
}

type SerdeError = serde_path_to_error::Error<toml::de::Error>;

/// `None` unless the error is about a word that is on its list in lower case.
fn lower_unknown_word(value: &mut toml::Value, error: &SerdeError) -> Option<()> {
    let known = error.inner().message().strip_prefix("unknown variant")?.split('`').skip(3);
    let place = error.path().iter().try_fold(value, |value, segment| match segment {
        Segment::Seq { index } => value.get_mut(*index),
        key => value.get_mut(key.to_string()),
    })?;
    let written = place.as_str()?;
    let word = known.step_by(2).find(|it| it.eq_ignore_ascii_case(written) && *it != written)?;
    *place = word.into();
    Some(())
}
