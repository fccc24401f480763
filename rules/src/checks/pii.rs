//! `pii.*`: personal data and secrets, in the text as a reader sees it.

use std::borrow::Cow;

use super::Context;
use crate::pii::{AllowList, Hit, Kind, Scanner, Secrets};
use crate::policy::Pii;
use crate::{Act, Action, Credential, Message, Role, RuleId, Splice, Text, Verdict};

pub(super) fn check(
    message: &mut Cow<'_, Message>,
    rules: &Pii,
    context: Context<'_>,
    verdict: &mut Verdict,
) {
    let scanner = Scanner {
        wanted: &|kind| rule_for(kind, rules).1 != Action::Off,
        secrets: context.secrets,
        credentials: &message.credentials,
        patterns: &rules.custom.patterns,
        allow: &rules.allow,
    };
    let mut search = Search { scanner, rules, verdict, masked: Vec::new() };
    let (mut earlier, mut repaired) = (Cow::Borrowed(context.earlier), Vec::new());
    for (index, text) in
        message.texts.iter().enumerate().filter(|(_, text)| text.role != Role::Data)
    {
        let is_piece = matches!(message.act, Act::Open | Act::Append) && text.role == Role::Body;
        if let Cow::Owned(clean) = search.clean(text, if is_piece { &earlier } else { "" }) {
            repaired.push((index, clean));
        }
        if is_piece {
            let earlier = earlier.to_mut();
            earlier.push_str(text.rendered().text());
            earlier.drain(..earlier.floor_char_boundary(earlier.len().saturating_sub(OVERLAP)));
        }
    }

    let masked = search.masked;
    if !repaired.is_empty() {
        let message = message.to_mut();
        repaired.into_iter().for_each(|(index, text)| message.texts[index] = text);
        // Two messages that differ only in what was masked are still two messages.
        message.media.extend(masked);
    }
}

struct Search<'a> {
    scanner: Scanner<'a>,
    rules: &'a Pii,
    verdict: &'a mut Verdict,
    masked: Vec<String>,
}

impl Search<'_> {
    /// Masks until nothing is found, since one mask can bring another value into view.
    fn clean<'t>(&mut self, text: &'t Text, mut earlier: &str) -> Cow<'t, Text> {
        let mut text = Cow::Borrowed(text);
        for pass in 0..=PASSES {
            let last = pass == PASSES;
            let mut splices = self.in_link_targets(&text, last);
            if splices.is_empty() {
                splices = self.in_shown_text(&text, std::mem::take(&mut earlier), last);
            }
            if splices.is_empty() {
                splices = self.under_markup(&text, last);
            }
            if splices.is_empty() {
                break;
            }
            text.to_mut().edit(&splices);
        }
        text
    }

    fn in_link_targets(&mut self, text: &Text, last: bool) -> Vec<Splice> {
        let mut splices = Vec::new();
        for link in text.rendered().values() {
            let hits = self.report(&link.target, self.scanner.scan(&link.target), last);
            if !hits.is_empty() {
                let target =
                    text.markup().write_target(&replaced(&link.target, &hits, MASK_IN_URL));
                splices.push(Splice::new(link.raw_target.clone(), target));
            }
        }
        splices.sort_by_key(|splice| splice.range.start);
        splices
    }

    fn in_shown_text(&mut self, text: &Text, earlier: &str, last: bool) -> Vec<Splice> {
        let shown = text.rendered().text();
        let (start, mut whole) = (earlier.len(), Cow::Borrowed(shown));
        if start > 0 {
            whole = [earlier, shown].concat().into();
        }
        let mut hits = self.scanner.scan(&whole);
        hits.retain(|hit| hit.range.end > start);
        let hits = self.report(&whole, hits, last).into_iter();
        masks(text, hits.map(|hit| hit.range.start.saturating_sub(start)..hit.range.end - start))
    }

    /// Scans the raw text for keys, whose underscores may have been parsed as markup.
    fn under_markup(&mut self, text: &Text, last: bool) -> Vec<Splice> {
        if text.rendered().text().len() == text.raw().len() {
            return Vec::new();
        }
        let wanted =
            |kind| matches!(kind, Kind::Secret | Kind::Custom) && (self.scanner.wanted)(kind);
        let hits = Scanner { wanted: &wanted, ..self.scanner }.scan(text.raw());
        let hits = self.report(text.raw(), hits, last).into_iter();
        masks(text, hits.map(|hit| text.rendered().shown_range(hit.range)))
    }

    /// Adds findings, and returns the hits to mask. On the `last` pass they block instead.
    fn report(&mut self, scanned: &str, mut hits: Vec<Hit>, last: bool) -> Vec<Hit> {
        hits.retain(|hit| {
            let (rule, action, noun) = rule_for(hit.kind, self.rules);
            let action = if last && action == Action::Redact { Action::Block } else { action };
            if action != Action::Redact {
                let reason = format!("The message holds {noun}, so send it without that.");
                self.verdict.add(rule, action, reason);
                return false;
            }
            self.verdict.add(rule, action, format!("The message held {noun}, which was masked."));
            self.masked.push(scanned[hit.range.clone()].to_owned());
            true
        });
        hits
    }
}

fn masks(text: &Text, shown: impl Iterator<Item = std::ops::Range<usize>>) -> Vec<Splice> {
    let edits = shown.map(|range| match text.role {
        Role::Target => Splice::new(range, MASK_IN_URL),
        // It may be a link or a name, which the channel checks.
        Role::Other if !text.raw().contains(char::is_whitespace) => Splice::new(range, MASK_IN_URL),
        // Slack is told a file's size before it gets the file.
        Role::Attachment => Splice::new(range.clone(), "X".repeat(range.len())),
        _ => Splice::new(range, MASK),
    });
    let edits: Vec<_> = edits.collect();
    if edits.is_empty() { edits } else { text.rendered().splices(text.raw(), &edits) }
}

pub(super) fn rule_for(kind: Kind, rules: &Pii) -> (RuleId, Action, &'static str) {
    match kind {
        Kind::Ssn => (RuleId::Ssn, rules.ssn.action, "a social security number"),
        Kind::NationalId => (RuleId::NationalId, rules.national_id.action, "a national id number"),
        Kind::CreditCard => (RuleId::CreditCard, rules.credit_card.action, "a card number"),
        Kind::Iban => (RuleId::Iban, rules.iban.action, "a bank account number"),
        Kind::Email => (RuleId::Email, rules.email.action, "an email address"),
        Kind::Phone => (RuleId::Phone, rules.phone.action, "a phone number"),
        Kind::Secret => (RuleId::Secret, rules.secret.action, "a secret"),
        Kind::Custom => (RuleId::Custom, rules.custom.action, "a value that the operator guards"),
    }
}

/// The start of a message, without personal data of any kind, whichever rules are on.
pub fn excerpt(message: &Message, rules: &Pii, secrets: &Secrets) -> Option<String> {
    // A piece of a stream may hold half of a value, which nothing would recognise.
    if matches!(message.act, Act::Open | Act::Append) {
        return None;
    }
    let has_words = |text: &&Text| !text.rendered().text().trim().is_empty();
    let text = message.texts.iter().filter(|text| text.role.is_prose()).find(has_words)?;
    // Masked before it is cut, for the same reason.
    Some(shortened(masked(text, &message.credentials, rules, secrets), EXCERPT_CHARS))
}

pub(crate) fn shortened(mut text: String, chars: usize) -> String {
    if let Some((end, _)) = text.char_indices().nth(chars) {
        text.replace_range(end.., "…");
    }
    text
}

/// A text as it is shown, without personal data of any kind, whichever rules are on.
pub fn masked(text: &Text, credentials: &[Credential], rules: &Pii, secrets: &Secrets) -> String {
    let (patterns, allow) = (&rules.custom.patterns, &AllowList::default());
    let scanner = Scanner { wanted: &|_| true, secrets, credentials, patterns, allow };
    let mut text = text.clone();
    let hits = scanner.scan(text.raw()).into_iter();
    text.edit(&masks(&text, hits.map(|hit| text.rendered().shown_range(hit.range))));
    scrubbed(text.rendered().text(), scanner)
}

/// Masks an id or a name that a caller chose. Digits count as a phone number only with a `+`.
pub(crate) fn mask(
    name: &str,
    credentials: &[Credential],
    rules: &Pii,
    secrets: &Secrets,
) -> String {
    // Fast path for Telegram's ids: ten bare digits could only be a phone number.
    let id = name.strip_prefix("-100").unwrap_or(name);
    if id.len() == 10 && id.bytes().all(|byte| byte.is_ascii_digit()) {
        return name.to_owned();
    }
    let (patterns, allow) = (&rules.custom.patterns, &AllowList::default());
    let wanted = &|kind| kind != Kind::Phone || name.contains('+');
    scrubbed(name, Scanner { wanted, secrets, credentials, patterns, allow })
}

/// Masks a command, a path or a host. In prose, a value that is part of a name is taken for an id,
/// so each part between `separators` is scanned alone too.
pub(super) fn masked_in_names(
    text: &str,
    separators: &[char],
    rules: &Pii,
    secrets: &Secrets,
) -> String {
    let (patterns, allow) = (&rules.custom.patterns, &AllowList::default());
    let scanner = Scanner { wanted: &|_| true, secrets, credentials: &[], patterns, allow };
    let text = scrubbed(text, scanner);
    replaced(&text, &scanner.scan(&text.replace(separators, "\n")), MASK)
}

/// Masks repeatedly, as a mask can reveal another value. If that never ends, it masks all.
fn scrubbed(text: &str, scanner: Scanner<'_>) -> String {
    let mut text = text.to_owned();
    for _ in 0..PASSES {
        match &scanner.scan(&text)[..] {
            [] => return text,
            hits => text = replaced(&text, hits, MASK),
        }
    }
    MASK.to_owned()
}

fn replaced(text: &str, hits: &[Hit], mask: &str) -> String {
    Splice::apply(
        text,
        &Vec::from_iter(hits.iter().map(|hit| Splice::new(hit.range.clone(), mask))),
    )
}

/// No markup gives these characters a meaning, so it can stand anywhere unescaped.
pub(super) const MASK: &str = "‹redacted›";
const MASK_IN_URL: &str = "REDACTED";
/// How much of a stream is rescanned with each new piece. It is enough for a private key.
const OVERLAP: usize = 8 << 10;
const PASSES: usize = 6;
const EXCERPT_CHARS: usize = 80;
