//! Email addresses, as opposed to the other things that are written with an `@`.

use std::ops::Range;

pub(super) fn find(text: &str) -> impl Iterator<Item = Range<usize>> {
    memchr::memchr_iter(b'@', text.as_bytes()).filter_map(|at| {
        let (mailbox, domain) = (mailbox(&text[..at])?, domain(&text[at + 1..])?);
        let range = at - mailbox.len()..at + 1 + domain.len();
        let (before, after) = (&text[..range.start], &text[range.end..]);
        let is_other = before.ends_with(['@', '/']) || mailbox == "git" || is_login(before, after);
        (!is_other).then_some(range)
    })
}

fn mailbox(before: &str) -> Option<&str> {
    let rest = before.trim_end_matches(|c| is_letter_or_digit(c) || "._+-'".contains(c));
    let mut mailbox = &before[rest.len()..];
    if rest.ends_with('\\') {
        mailbox = mailbox.strip_prefix(['n', 'r', 't']).unwrap_or(mailbox);
    }
    let mailbox = mailbox.rsplit("..").next()?.trim_start_matches(|c| !is_letter_or_digit(c));
    (!mailbox.is_empty() && !super::is_mask(mailbox)).then_some(mailbox)
}

fn domain(after: &str) -> Option<&str> {
    let end = after.find(|c| !is_letter_or_digit(c) && c != '.' && c != '-').unwrap_or(after.len());
    let domain = after[..end].split("..").next()?.trim_end_matches(['.', '-']);
    let (name, top) = domain.rsplit_once('.')?;
    let is_top_level =
        top.len() >= 2 && (top.chars().all(char::is_alphabetic) || top.starts_with("xn--"));
    (!name.is_empty() && is_top_level && !FILE_ENDINGS.contains(&top)).then_some(domain)
}

/// Whether it is a user at a host: `ssh me@host`, `me@host:path/file` or `ftp://me:word@host`.
fn is_login(before: &str, after: &str) -> bool {
    let word_before = before.bytes().rev().take(REACH).take_while(|&c| !b" \n?#&,\"".contains(&c));
    let in_url = before.ends_with(':') && word_before.filter(|&c| c == b'/').count() == 2;
    let has_path = after.strip_prefix(':').is_some_and(|path| {
        path.bytes().take(REACH).take_while(u8::is_ascii_graphic).any(|c| b"/~.".contains(&c))
    });
    (in_url && !before.ends_with("mailto:")) || has_path || before.ends_with("ssh ")
}

/// Only in scripts that put spaces between words, since in others an address has no clear end.
fn is_letter_or_digit(c: char) -> bool {
    c <= LAST_CYRILLIC && c.is_alphanumeric()
}

const LAST_CYRILLIC: char = '\u{52F}';
const REACH: usize = 96;

/// As in `logo@2x.png` and `getty@tty1.service`.
#[rustfmt::skip]
const FILE_ENDINGS: &[&str] = &[
    "avif", "css", "gif", "gz", "html", "jpeg", "jpg", "js", "json", "log", "patch", "pdf", "png",
    "service", "socket", "svg", "tgz", "timer", "ts", "txt", "webp", "yaml", "yml",
];
