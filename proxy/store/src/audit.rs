//! The audit log's files: JSON Lines, rotated by size.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

pub struct AuditLog {
    path: PathBuf,
    rotation: Rotation,
    state: Mutex<State>,
}

struct State {
    current: Current,
    backlog: Vec<u8>,
}

/// Lines that are lost.
#[derive(Debug)]
pub struct Unwritten {
    pub lines: usize,
    pub cause: io::Error,
}

#[derive(Clone, Copy)]
pub struct Rotation {
    pub bytes: u64,
    /// How many full files to keep, as `audit.jsonl.1` (the newest) and up.
    pub keep: usize,
}

impl AuditLog {
    pub fn open(path: PathBuf, rotation: Rotation) -> io::Result<Self> {
        let state = State { current: Current::open(&path)?, backlog: Vec::new() };
        Ok(Self { state: Mutex::new(state), path, rotation })
    }

    /// Adds a line of JSON, which the next [`flush`](Self::flush) writes.
    pub fn append(&self, line: &str) {
        let backlog = &mut self.state.lock().backlog;
        backlog.extend_from_slice(line.as_bytes());
        backlog.push(b'\n');
    }

    /// Writes with one call, and returns how many lines. From then on they outlive a killed process.
    pub fn flush(&self) -> Result<usize, Unwritten> {
        let State { current, backlog } = &mut *self.state.lock();
        let lines = memchr::memchr_iter(b'\n', backlog).count();
        let written = if lines == 0 { Ok(()) } else { self.write(current, backlog) };
        backlog.clear();
        written.map(|()| lines).map_err(|cause| Unwritten { lines, cause })
    }

    fn write(&self, current: &mut Current, lines: &mut Vec<u8>) -> io::Result<()> {
        if current.len >= self.rotation.bytes {
            // A file that grows too long is better than lines that are lost.
            match self.rotate(current) {
                Ok(next) => *current = next,
                Err(error) if !std::mem::replace(&mut current.is_overdue, true) => {
                    tracing::warn!(
                        "cannot rotate {}: {error}. The full file grows until that is mended",
                        self.path.display()
                    );
                }
                Err(_) => {}
            }
        }
        if current.ends_mid_line {
            lines.insert(0, b'\n');
        }
        if let Err(error) = current.file.write_all(lines) {
            // Half a line would spoil the next one too.
            current.file.set_len(current.len)?;
            return Err(error);
        }
        current.len += lines.len() as u64;
        current.ends_mid_line = false;
        Ok(())
    }

    /// Can be tried again after a failure at any step. Files move up only as far as the first free
    /// number, and a move leaves one free, so no second file is ever written over.
    fn rotate(&self, current: &Current) -> io::Result<Current> {
        let numbered = |n: usize| match n {
            0 => self.path.clone(),
            n => self.path.with_added_extension(n.to_string()),
        };
        if current.is_at(&self.path)? {
            let mut free = self.rotation.keep.min(1);
            while free < self.rotation.keep && fs::exists(numbered(free))? {
                free += 1;
            }
            (0..free).rev().try_for_each(|n| fs::rename(numbered(n), numbered(n + 1)))?;
        }
        Current::open(&self.path)
    }
}

struct Current {
    file: File,
    len: u64,
    /// Left for the next record to mend, so that opening works on a full disk.
    ends_mid_line: bool,
    /// Whether rotating it has failed, which is logged once.
    is_overdue: bool,
}

impl Current {
    fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().read(true).append(true).create(true).mode(0o600).open(path)?;
        let (len, mut last) = (file.metadata()?.len(), [b'\n']);
        file.read_at(&mut last, len.saturating_sub(1))?;
        Ok(Self { file, len, ends_mid_line: last != [b'\n'], is_overdue: false })
    }

    fn is_at(&self, path: &Path) -> io::Result<bool> {
        match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            there => Ok(there?.ino() == self.file.metadata()?.ino()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn full_files_move_up_and_the_oldest_goes() {
        let dir = tempfile::tempdir().unwrap();
        let log = AuditLog::open(dir.path().join("log"), Rotation { bytes: 4, keep: 2 }).unwrap();
        for n in 1..=7 {
            log.append(&n.to_string());
            log.flush().unwrap();
        }

        let read = |name| fs::read_to_string(dir.path().join(name)).unwrap();
        assert_eq!([read("log"), read("log.1"), read("log.2")], ["7\n", "5\n6\n", "3\n4\n"]);
        assert_eq!(fs::read_dir(&dir).unwrap().count(), 3);
    }

    #[test]
    fn a_torn_line_does_not_spoil_the_next() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "1\n{\"to").unwrap();
        let log = AuditLog::open(file.path().into(), Rotation { bytes: 99, keep: 1 }).unwrap();
        log.append("2");
        log.flush().unwrap();
        assert_eq!(fs::read_to_string(&file).unwrap(), "1\n{\"to\n2\n");
    }
}
