//! `multipart/form-data`, split as it streams, so that a file of any size costs one small window.
//!
//! Servers differ in how they repair a malformed body, so nothing is repaired here.

use std::io::{ErrorKind, Read};
use std::ops::Range;

use memchr::memmem::Finder;
use percent_encoding::percent_decode_str;

use super::{Layout, Params, Upload, UploadBuffer};
use crate::limits::{MAX_BOUNDARY_BYTES, MAX_PARAMETER_BYTES, MAX_UPLOADS, MULTIPART_WINDOW_BYTES};
use crate::unreadable::{Result, Unreadable};

pub(super) fn parse(params: &mut Params, content_type: &str, body: &mut dyn Read) -> Result<()> {
    let boundary = attribute(content_type, "boundary")?
        .filter(|boundary| (1..=MAX_BOUNDARY_BYTES).contains(&boundary.len()))
        .ok_or(Unreadable::Multipart)?;
    let delimiter = format!("{CRLF}--{boundary}");
    let (delimiter, blank_line) = (Finder::new(&delimiter), Finder::new("\r\n\r\n"));

    let mut scanner = Scanner::new(body);
    if !scanner.refill()? {
        return Ok(());
    }
    scanner.hold_until(&delimiter)?;
    let closing = loop {
        let part = scanner.position() - "--".len() - boundary.len();
        if scanner.eat(b"--")? {
            break part;
        }
        let head = String::from_utf8_lossy(&scanner.hold_until(&blank_line)?).into_owned();
        let (field, file_name) = disposition(&head)?;
        if let Some(file_name) = file_name {
            if params.uploads.len() == MAX_UPLOADS {
                return Err(Unreadable::Oversize);
            }
            let file = scanner.file_until(&delimiter, UploadBuffer::after(&params.uploads))?;
            params.uploads.push(Upload { field, file_name, head, start: part, ..file });
        } else {
            let start = scanner.position();
            let value = scanner.hold_until(&delimiter)?;
            params.push_field(field.as_bytes(), &value, part, start..start + value.len())?;
        }
    };
    // A lenient server might read parts that follow the closing delimiter.
    let has_more = scanner.feed_until(&delimiter, |_| Ok(()))?;
    params.body_length = scanner.received;
    params.layout = Layout::Multipart { boundary, closing };
    if has_more { Err(Unreadable::Multipart) } else { Ok(()) }
}

/// A part's name and, if it is a file, its file name. `head` starts on the delimiter's line.
fn disposition(head: &str) -> Result<(String, Option<String>)> {
    let mut lines = head.split(CRLF);
    if !lines.next().is_some_and(|padding| padding.trim().is_empty()) {
        return Err(Unreadable::Multipart);
    }
    let (mut disposition, mut is_transfer_encoded) = (None, false);
    for line in lines {
        let (name, value) = line.split_once(':').ok_or(Unreadable::Multipart)?;
        match name.trim().to_ascii_lowercase().as_str() {
            "content-disposition" if disposition.is_some() => return Err(Unreadable::Multipart),
            "content-disposition" => disposition = Some(value),
            "content-transfer-encoding" => {
                let encoding = value.trim().to_ascii_lowercase();
                is_transfer_encoded |= !matches!(encoding.as_str(), "7bit" | "8bit" | "binary");
            }
            _ => {}
        }
    }
    let disposition = disposition.ok_or(Unreadable::Multipart)?;
    let field = attribute(disposition, "name")?.ok_or(Unreadable::Multipart)?;
    let file_name = attribute(disposition, "filename")?;
    // Servers disagree on whether to undo the encoding, and on whether `filename*` makes a file.
    let is_disputed = is_transfer_encoded || attribute(disposition, "filename*")?.is_some();
    if file_name.is_none() && is_disputed {
        return Err(Unreadable::Multipart);
    }
    let decoded = |name: String| percent_decode_str(&name).decode_utf8_lossy().into_owned();
    Ok((decoded(field), file_name.map(decoded)))
}

/// The value of `wanted` in a header such as `form-data; name="photo"; filename=dot.png`.
fn attribute(header: &str, wanted: &str) -> Result<Option<String>> {
    let mut found = None;
    let mut rest = header;
    while let Some((before, after)) = rest.split_once('=') {
        let name = before.rsplit(';').next().unwrap_or(before).trim();
        let value;
        (value, rest) = match after.trim_start().strip_prefix('"') {
            Some(quoted) => unquote(quoted)?,
            None => {
                let (token, rest) = after.split_once(';').unwrap_or((after, ""));
                (token.trim().to_owned(), rest)
            }
        };
        if name.eq_ignore_ascii_case(wanted) && found.replace(value).is_some() {
            return Err(Unreadable::Multipart);
        }
    }
    Ok(found)
}

/// Splits what follows an opening quote into the quoted string and the rest.
fn unquote(quoted: &str) -> Result<(String, &str)> {
    let mut value = String::new();
    let mut characters = quoted.chars();
    loop {
        match characters.next().ok_or(Unreadable::Multipart)? {
            '"' => return Ok((value, characters.as_str())),
            '\\' => value.extend(characters.next()),
            other => value.push(other),
        }
    }
}

/// A window that slides over the body.
struct Scanner<'a> {
    body: &'a mut dyn Read,
    window: Vec<u8>,
    unread: Range<usize>,
    /// How many bytes have come from `body`.
    received: usize,
    /// How many more bytes may be held in memory.
    allowance: usize,
}

impl<'a> Scanner<'a> {
    fn new(body: &'a mut dyn Read) -> Self {
        // With a line break in front, the first delimiter looks like all the others.
        let mut window = vec![0; MULTIPART_WINDOW_BYTES];
        window[..CRLF.len()].copy_from_slice(CRLF.as_bytes());
        Self { body, window, unread: 0..CRLF.len(), received: 0, allowance: MAX_PARAMETER_BYTES }
    }

    fn position(&self) -> usize {
        self.received - self.unread.len()
    }

    fn hold_until(&mut self, needle: &Finder) -> Result<Vec<u8>> {
        let (mut held, allowance) = (Vec::new(), self.allowance);
        let found = self.feed_until(needle, |bytes| {
            held.extend_from_slice(bytes);
            if held.len() > allowance { Err(Unreadable::Oversize) } else { Ok(()) }
        })?;
        self.allowance -= held.len();
        found.then_some(held).ok_or(Unreadable::Multipart)
    }

    fn file_until(&mut self, needle: &Finder, mut buffer: UploadBuffer) -> Result<Upload> {
        let start = self.position();
        let found = self.feed_until(needle, |bytes| {
            buffer.take(bytes);
            Ok(())
        })?;
        let content = || start..self.position() - needle.needle().len();
        found.then(|| buffer.finish(content())).ok_or(Unreadable::Multipart)
    }

    /// Gives `sink` all that precedes `needle`, and skips that. False if the body ends first.
    fn feed_until(
        &mut self,
        needle: &Finder,
        mut sink: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<bool> {
        let width = needle.needle().len();
        loop {
            let unread = &self.window[self.unread.clone()];
            if let Some(at) = needle.find(unread) {
                sink(&unread[..at])?;
                self.unread.start += at + width;
                return Ok(true);
            }
            // The last bytes stay, since they may be the start of the needle.
            let clear = unread.len().saturating_sub(width - 1);
            sink(&unread[..clear])?;
            self.unread.start += clear;
            if !self.refill()? {
                return Ok(false);
            }
        }
    }

    fn eat(&mut self, prefix: &[u8]) -> Result<bool> {
        while self.unread.len() < prefix.len() && self.refill()? {}
        let found = self.window[self.unread.clone()].starts_with(prefix);
        if found {
            self.unread.start += prefix.len();
        }
        Ok(found)
    }

    /// Reads more of the body, and tells whether there was any.
    fn refill(&mut self) -> Result<bool> {
        self.window.copy_within(self.unread.clone(), 0);
        self.unread = 0..self.unread.len();
        loop {
            match self.body.read(&mut self.window[self.unread.end..]) {
                Ok(count) => {
                    self.unread.end += count;
                    self.received += count;
                    return Ok(count > 0);
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(_) => return Err(Unreadable::Incomplete),
            }
        }
    }
}

const CRLF: &str = "\r\n";
