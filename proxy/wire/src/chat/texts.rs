//! Changed texts, written back to wherever each was read.

use std::collections::BTreeMap;

use outwarden_rules::{Role, Text};
use serde_json::json;

use super::{Amendment, Envelope, Source};
use crate::params::{Node, NodeId, Patch, form_encode};

/// A patch that gives `sent` the wanted texts. None if they do not fit it.
pub(crate) fn patch<'a>(sent: &'a Envelope, to: &Amendment<'_>) -> Option<Patch<'a>> {
    if let Some(part) = to.part {
        sent.message.texts.get(part.text)?.continues?;
    }
    let mut patch = Patch::new(&sent.params);
    for (source, old, new) in changes(sent, to) {
        match source {
            Source::Value(node) => {
                let is_needed = new.raw().is_empty() && old.role == Role::Detail;
                let raw = if is_needed { BLANK } else { new.raw() };
                patch.replace(sent.params.node(*node), raw.into());
            }
            Source::Labelled { node, label } => {
                let value = new.raw().strip_prefix(old.raw().get(..*label)?)?;
                patch.replace(sent.params.node(*node), value.into());
            }
            Source::Key => return None,
            Source::Header(name) => patch.set_header(name, form_encode(new.raw())),
            Source::Broadcast(node) => {
                let text = Some(new.rendered().text()).filter(|text| !text.is_empty());
                let run = json!({"type": "text", "text": text.unwrap_or(BLANK)});
                patch.replace(sent.params.node(*node), run);
            }
            Source::Runs(runs) => write_runs(&mut patch, sent, runs, new)?,
            Source::File(upload) => patch.refill_upload(*upload, new.raw()),
            Source::FileName => {}
        }
        // A file's name is one text, even where both a parameter and a part's header hold it.
        if old.role == Role::Target {
            patch.rename_uploads(old.raw(), new.raw());
        }
    }
    patch.overwrite_repeats();
    Some(patch)
}

/// Each text that is to be written: where it stands, what it was and what it becomes.
pub(crate) fn changes<'a>(
    sent: &'a Envelope,
    to: &Amendment<'a>,
) -> impl Iterator<Item = (&'a Source, &'a Text, &'a Text)> {
    let texts = sent.sources.iter().zip(&sent.message.texts).enumerate();
    texts.filter_map(|(index, (source, old))| {
        let part = to.part.filter(|part| part.text == index).map(|part| part.content);
        let differs = |new: &&Text| new.raw() != old.raw() || new.spans != old.spans;
        let new = part.or(to.texts.get(index).filter(differs))?;
        Some((source, old, new))
    })
}

/// Each run takes the text up to the end of its span, so that nothing falls between two of them.
fn write_runs(patch: &mut Patch<'_>, sent: &Envelope, runs: &[NodeId], text: &Text) -> Option<()> {
    let ends: BTreeMap<_, _> = text.spans.iter().map(|span| (span.index, span.range.end)).collect();
    let mut start = 0;
    for (index, &run) in runs.iter().enumerate() {
        let (run, is_last) = (sent.params.node(run), index + 1 == runs.len());
        let end = if is_last { text.raw().len() } else { *ends.get(&index).unwrap_or(&start) };
        match text.raw().get(start..end)? {
            "" if is_last && text.raw().is_empty() => patch.replace(run, BLANK.into()),
            same if run.text() == Ok(same) => {}
            "" => drop_run(patch, run),
            new => patch.replace(run, new.into()),
        }
        start = end;
    }
    Some(())
}

/// Takes a run out of its list along with what wraps it, since Slack refuses an empty one.
fn drop_run(patch: &mut Patch<'_>, run: Node<'_>) {
    let mut item = run;
    while item.key() == "text" {
        item = item.parent();
    }
    patch.discard(item);
}

/// Replaces an emptied label, field or block, since channels refuse empty ones.
const BLANK: &str = "\u{200b}";
