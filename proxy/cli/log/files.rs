//! Reads the audit log's files while a server may be writing and rotating them.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use serde_json::Value;

const NAME: &str = "audit.jsonl";
const CHUNK_BYTES: u64 = 64 << 10;

pub(super) struct AuditFiles {
    folder: PathBuf,
    /// Newest first, and never empty. Open files stay the same however they are renamed.
    parts: Vec<Part>,
}

struct Part {
    file: File,
    inode: u64,
    /// The end of the last whole line that is known. What follows may be half written.
    end: u64,
}

impl AuditFiles {
    pub(super) fn open(folder: &Path) -> io::Result<Option<Self>> {
        let mut parts = open_parts(folder)?;
        for part in &mut parts {
            let len = part.file.metadata()?.len();
            let unfinished = Backwards::new(&part.file, len).next().transpose()?;
            part.end = len - unfinished.map_or(0, |line| line.len() as u64);
        }
        Ok((!parts.is_empty()).then(|| Self { folder: folder.to_owned(), parts }))
    }

    /// Reads from the end, so that the last few records of a large log come at once.
    pub(super) fn newest_first(&self) -> impl Iterator<Item = io::Result<Value>> {
        let lines = self.parts.iter().flat_map(|part| Backwards::new(&part.file, part.end));
        lines.filter_map(|line| line.map(|line| record(&line)).transpose())
    }

    /// What is new since the files were opened or this was last called, oldest first.
    pub(super) fn written_since(&mut self) -> io::Result<Vec<Value>> {
        // Looked for first: once a newer file exists, the older one is complete.
        let mut newer = open_parts(&self.folder)?;
        newer.retain(|part| self.parts.iter().all(|known| known.inode != part.inode));

        let mut records = Vec::new();
        self.parts[0].read_on(&mut records)?;
        for mut part in newer.into_iter().rev() {
            part.read_on(&mut records)?;
            self.parts.insert(0, part);
        }
        // Holding a file that rotation has removed would keep its disk space taken.
        let newest = self.parts[0].inode;
        self.parts.retain(|part| {
            part.inode == newest || part.file.metadata().is_ok_and(|file| file.nlink() > 0)
        });
        Ok(records)
    }
}

impl Part {
    fn read_on(&mut self, records: &mut Vec<Value>) -> io::Result<()> {
        let was_emptied = self.file.metadata()?.len() < self.end;
        if was_emptied {
            self.end = 0;
        }
        let (mut reader, mut line) = (BufReader::new(&self.file), Vec::new());
        reader.seek(SeekFrom::Start(self.end))?;
        while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            self.end += line.len() as u64;
            records.extend(record(&line));
            line.clear();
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
            parts.push(Part { file, inode, end: 0 });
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

/// A torn line is none.
fn record(line: &[u8]) -> Option<Value> {
    serde_json::from_slice(line).ok().filter(Value::is_object)
}

/// A file's lines from the last to the first, starting with what follows the last line end.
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
    type Item = io::Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(line_end) = self.buffer.iter().rposition(|byte| *byte == b'\n') {
                let line = self.buffer.split_off(line_end + 1);
                self.buffer.pop();
                return Some(Ok(line));
            }
            if self.unread == 0 {
                return (!self.buffer.is_empty()).then(|| Ok(std::mem::take(&mut self.buffer)));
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
