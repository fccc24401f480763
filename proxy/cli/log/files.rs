//! Reads the audit log's files while a server may be writing and rotating them.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Seek, SeekFrom};
use std::mem;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use serde_json::Value;

const NAME: &str = "audit.jsonl";
const CHUNK_BYTES: u64 = 64 << 10;
/// The most records that are held at a time.
const BATCH: usize = 256;

pub(super) struct AuditFiles {
    folder: PathBuf,
    /// Newest first, and never empty. Open files stay the same however they are renamed.
    parts: Vec<Part>,
}

struct Part {
    file: File,
    inode: u64,
    /// The start of the next line to read.
    position: u64,
}

impl AuditFiles {
    /// Positioned after the last whole line.
    pub(super) fn open(folder: &Path) -> io::Result<Option<Self>> {
        let mut parts = open_parts(folder)?;
        for part in &mut parts {
            let len = part.file.metadata()?.len();
            let unfinished = Backwards::new(&part.file, len).next().transpose()?;
            part.position = unfinished.map_or(0, |(start, _)| start);
        }
        Ok((!parts.is_empty()).then(|| Self { folder: folder.to_owned(), parts }))
    }

    /// Steps back over records for as long as `goes_on`, so a large log's last few come at once.
    pub(super) fn rewind(&mut self, mut goes_on: impl FnMut(&Value) -> bool) -> io::Result<()> {
        for part in &mut self.parts {
            for line in Backwards::new(&part.file, part.position) {
                let (start, line) = line?;
                if record(&line).is_some_and(|record| !goes_on(&record)) {
                    return Ok(());
                }
                part.position = start;
            }
        }
        Ok(())
    }

    /// The next records, oldest first. Empty at the end of what has been written so far.
    pub(super) fn next_batch(&mut self) -> io::Result<Vec<Value>> {
        // Looked for first: once a newer file exists, the older one is complete.
        let mut newer = open_parts(&self.folder)?;
        newer.retain(|part| self.parts.iter().all(|known| known.inode != part.inode));
        self.parts.splice(..0, newer);

        let mut records = Vec::new();
        for part in self.parts.iter_mut().rev() {
            part.fill(&mut records)?;
        }
        // Holding a file that rotation has removed would keep its disk space taken.
        let (newest, is_all_read) = (self.parts[0].inode, records.len() < BATCH);
        let is_removed = |part: &Part| part.file.metadata().is_ok_and(|file| file.nlink() == 0);
        self.parts.retain(|part| !(is_all_read && part.inode != newest && is_removed(part)));
        Ok(records)
    }
}

impl Part {
    fn fill(&mut self, batch: &mut Vec<Value>) -> io::Result<()> {
        let was_emptied = self.file.metadata()?.len() < self.position;
        if was_emptied {
            self.position = 0;
        }
        let (mut reader, mut line) = (BufReader::new(&self.file), Vec::new());
        reader.seek(SeekFrom::Start(self.position))?;
        while batch.len() < BATCH && reader.read_until(b'\n', &mut line)? > 0 {
            if !line.ends_with(b"\n") {
                break;
            }
            self.position += line.len() as u64;
            batch.extend(record(&mem::take(&mut line)));
        }
        Ok(())
    }
}

/// Newest first: `audit.jsonl`, then `audit.jsonl.1` and up.
fn open_parts(folder: &Path) -> io::Result<Vec<Part>> {
    let mut paths = Vec::new();
    for entry in if_there(fs::read_dir(folder))?.into_iter().flatten() {
        let entry = entry?;
        paths.extend(entry.file_name().to_str().and_then(age).map(|age| (age, entry.path())));
    }
    paths.sort();

    let mut parts: Vec<Part> = Vec::new();
    for (_, path) in paths {
        let Some(file) = if_there(File::open(path))? else { continue };
        let inode = file.metadata()?.ino();
        // A rotation under way shows one file under two names.
        if parts.iter().all(|part| part.inode != inode) {
            parts.push(Part { file, inode, position: 0 });
        }
    }
    Ok(parts)
}

fn age(file_name: &str) -> Option<u32> {
    match file_name.strip_prefix(NAME)? {
        "" => Some(0),
        suffix => suffix.strip_prefix('.')?.parse().ok(),
    }
}

fn if_there<T>(opened: io::Result<T>) -> io::Result<Option<T>> {
    match opened {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some),
    }
}

/// `None` for a line that a crash tore.
fn record(line: &[u8]) -> Option<Value> {
    serde_json::from_slice(line).ok().filter(Value::is_object)
}

/// A file's lines and their offsets, last first. It starts with what follows the last line end.
struct Backwards<'a> {
    file: &'a File,
    unread: u64,
    buffer: Vec<u8>,
}

impl<'a> Backwards<'a> {
    fn new(file: &'a File, end: u64) -> Self {
        Self { file, unread: end, buffer: Vec::new() }
    }
}

impl Iterator for Backwards<'_> {
    type Item = io::Result<(u64, Vec<u8>)>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(line_end) = self.buffer.iter().rposition(|byte| *byte == b'\n') {
                let line = self.buffer.split_off(line_end + 1);
                self.buffer.pop();
                return Some(Ok((self.unread + line_end as u64 + 1, line)));
            }
            if self.unread == 0 {
                return (!self.buffer.is_empty()).then(|| Ok((0, mem::take(&mut self.buffer))));
            }
            let mut chunk = vec![0; self.unread.min(CHUNK_BYTES) as usize];
            self.unread -= chunk.len() as u64;
            if let Err(error) = self.file.read_exact_at(&mut chunk, self.unread) {
                return Some(Err(error));
            }
            chunk.append(&mut self.buffer);
            self.buffer = chunk;
        }
    }
}
