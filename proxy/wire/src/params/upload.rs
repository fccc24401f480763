//! Uploaded files. A small text file is held so that it can be read; any other is only hashed.

use std::io::{self, Write};
use std::ops::Range;

use memchr::memchr;
use outwarden_rules::Unscanned;

use crate::limits::{MAX_ATTACHMENT_BYTES, MAX_ATTACHMENTS_BYTES};

/// A file part, or a body that is one file.
pub(crate) struct Upload {
    pub(crate) field: String,
    pub(crate) file_name: String,
    pub(crate) hash: blake3::Hash,
    /// The content, if it is text and within the limits.
    pub(crate) text: Result<String, Unscanned>,
    /// The part's headers, as they follow its delimiter.
    pub(super) head: String,
    /// Where the part's delimiter starts.
    pub(super) start: usize,
    pub(super) content: Range<usize>,
}

impl Upload {
    /// The part's headers under another file name. `filename*` goes, as it spells the old one.
    pub(super) fn head_naming(&self, file_name: &str) -> String {
        let is_disposition = |line: &str| {
            let name = line.split(':').next().unwrap_or_default();
            name.trim().eq_ignore_ascii_case("content-disposition")
        };
        let (field, file_name) = (escaped(&self.field), escaped(file_name));
        let disposition =
            format!(r#"Content-Disposition: form-data; name="{field}"; filename="{file_name}""#);
        let lines = self.head.split("\r\n");
        let lines = lines.map(|line| if is_disposition(line) { &disposition } else { line });
        lines.chain(["", ""]).collect::<Vec<_>>().join("\r\n")
    }
}

/// Hashes a file piece by piece, and holds its content only while it may be a small text file.
pub(super) struct UploadBuffer {
    hasher: blake3::Hasher,
    held: Result<Vec<u8>, Unscanned>,
    room: usize,
}

impl UploadBuffer {
    /// For the file that follows `earlier` in its request.
    pub(super) fn after(earlier: &[Upload]) -> Self {
        let used: usize = earlier.iter().flat_map(|upload| &upload.text).map(String::len).sum();
        let room = MAX_ATTACHMENT_BYTES.min(MAX_ATTACHMENTS_BYTES - used);
        Self { hasher: blake3::Hasher::new(), held: Ok(Vec::new()), room }
    }

    pub(super) fn take(&mut self, bytes: &[u8]) {
        self.hasher.update(bytes);
        match &mut self.held {
            Ok(_) if memchr(0, bytes).is_some() => self.held = Err(Unscanned::Binary),
            Ok(held) if held.len() + bytes.len() > self.room => {
                self.held = Err(Unscanned::TooLarge);
            }
            Ok(held) => held.extend_from_slice(bytes),
            Err(_) => {}
        }
    }

    /// The file, which stood at `content`. The caller fills in its multipart headers, if any.
    pub(super) fn finish(self, content: Range<usize>) -> Upload {
        let text = self.held.and_then(|held| String::from_utf8(held).or(Err(Unscanned::NotUtf8)));
        Upload {
            field: String::new(),
            file_name: String::new(),
            hash: self.hasher.finalize(),
            text,
            head: String::new(),
            start: content.start,
            content,
        }
    }
}

impl Write for UploadBuffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.take(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A name as it can stand between quotes in a header.
fn escaped(name: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' | '%' | '\0'..' ' => format!("%{:02X}", u32::from(c)),
        _ => c.to_string(),
    };
    name.chars().map(escape).collect()
}
