//! What an agent says in a deliberation, bounded and masked before anything keeps it.

use outwarden_rules::Policy;
use outwarden_rules::deliberation::{line, paragraphs};

use super::Params;
use crate::config::Config;
use crate::failure::Failure;
use crate::limits::{CHOICE_BYTES, INPUT_BYTES, MOTION_BYTES, OPTIONS};

pub(super) struct Texts<'a> {
    pub(super) params: &'a Params,
    pub(super) config: &'a Config,
    pub(super) policy: &'a Policy,
}

impl Texts<'_> {
    pub(super) fn question(&self) -> Result<String, Failure> {
        required("question", self.masked("question", MOTION_BYTES, line)?)
    }

    pub(super) fn text(&self) -> Result<String, Failure> {
        self.masked("text", INPUT_BYTES, paragraphs)
    }

    pub(super) fn choice(&self) -> Result<String, Failure> {
        self.label("choice", &self.given("choice", CHOICE_BYTES)?)
    }

    pub(super) fn options(&self) -> Result<Vec<String>, Failure> {
        let expected = format!("a list of up to {OPTIONS} choices of up to {CHOICE_BYTES} bytes");
        let options = self.params.get("options", &expected, |list| {
            let options: Vec<String> = match list.starts_with('[') {
                true => serde_json::from_str(list).ok()?,
                false => list.split(',').map(str::to_owned).collect(),
            };
            let fits = options.iter().all(|option| option.len() <= CHOICE_BYTES);
            (fits && options.len() <= OPTIONS).then_some(options)
        })?;
        options.iter().flatten().map(|option| self.label("options", option)).collect()
    }

    /// Refuses a sensitive choice instead of masking it, since two masked choices would be equal.
    fn label(&self, name: &str, given: &str) -> Result<String, Failure> {
        let label = required(name, line(given))?;
        if [given, &label].iter().all(|text| self.config.masked(text, self.policy) == *text) {
            return Ok(label);
        }
        Err(Failure::BadApiCall(format!(
            "`{name}` holds personal data or a secret. Name each choice by a label, such as A."
        )))
    }

    /// Masks before and after `tidy`, since tidying can both break a value up and join one.
    fn masked(&self, name: &str, cap: usize, tidy: fn(&str) -> String) -> Result<String, Failure> {
        let mask = |text: &str| self.config.masked(text, self.policy);
        let mut text = mask(&tidy(&mask(&self.given(name, cap)?)));
        // A mask can be longer than what it hides.
        text.truncate(text.floor_char_boundary(cap));
        Ok(text)
    }

    fn given(&self, name: &str, cap: usize) -> Result<String, Failure> {
        let fitting = |text: &str| (text.len() <= cap).then(|| text.to_owned());
        Ok(self.params.get(name, &format!("at most {cap} bytes"), fitting)?.unwrap_or_default())
    }
}

fn required(name: &str, text: String) -> Result<String, Failure> {
    match text.is_empty() {
        true => Err(Failure::BadApiCall(format!("`{name}` is missing or blank. Put it in words."))),
        false => Ok(text),
    }
}
