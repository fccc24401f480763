//! The audit log's files: JSON Lines, rotated by size.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::writer::{Sink, Writer};

pub struct AuditLog {
    writer: Arc<Writer<Files>>,
    health: Arc<Health>,
}

#[derive(Clone, Copy)]
pub struct Rotation {
    pub bytes: u64,
    /// How many full files to keep, as `audit.jsonl.1` (the newest) and up.
    pub keep: usize,
}

#[derive(Default)]
struct Health {
    is_failing: AtomicBool,
    lost_lines: AtomicU64,
}

impl AuditLog {
    pub fn open(path: PathBuf, rotation: Rotation) -> io::Result<Self> {
        let (current, health) = (Current::open(&path)?, Arc::<Health>::default());
        let files = Files { path, rotation, current, health: health.clone() };
        Ok(Self { writer: Writer::new(files), health })
    }

    /// Queues a line of JSON. It outlives a killed process once it is written.
    pub fn append(&self, line: &str) {
        self.writer.append(|bytes| [line, "\n"].iter().for_each(|it| bytes.extend(it.as_bytes())));
    }

    /// Waits until the lines so far are written, or a write has taken longer than `patience`.
    pub fn written(&self, patience: Duration) -> impl Future<Output = ()> {
        self.writer.written(patience)
    }

    /// The same, for a caller that cannot await.
    pub fn block_until_written(&self, patience: Duration) {
        self.writer.block_until_written(patience);
    }

    pub fn is_failing(&self) -> bool {
        self.health.is_failing.load(Relaxed)
    }

    /// How many lines could not be written since the last call.
    pub fn take_lost_lines(&self) -> u64 {
        self.health.lost_lines.swap(0, Relaxed)
    }
}

struct Files {
    path: PathBuf,
    rotation: Rotation,
    current: Current,
    health: Arc<Health>,
}

impl Sink for Files {
    fn write(&mut self, lines: &[u8], dropped: usize) {
        let failure = self.append(lines).err();
        let lost = failure.as_ref().map_or(0, |_| memchr::memchr_iter(b'\n', lines).count());
        self.health.lost_lines.fetch_add((lost + dropped) as u64, Relaxed);
        if let (false, Some(cause)) =
            (self.health.is_failing.swap(failure.is_some(), Relaxed), failure)
        {
            tracing::error!("cannot write the audit log ({cause}). Traffic goes on unrecorded");
        }
    }
}

impl Files {
    fn append(&mut self, lines: &[u8]) -> io::Result<()> {
        if self.current.len >= self.rotation.bytes {
            // A file that grows too long is better than lines that are lost.
            match self.rotate() {
                Ok(next) => self.current = next,
                Err(error) if !std::mem::replace(&mut self.current.is_overdue, true) => {
                    tracing::warn!(
                        "cannot rotate {}: {error}. The full file grows until that is mended",
                        self.path.display()
                    );
                }
                Err(_) => {}
            }
        }
        let Current { file, len, ends_mid_line, .. } = &mut self.current;
        let gap = &b"\n"[..usize::from(*ends_mid_line)];
        if let Err(error) = file.write_all(gap).and_then(|()| file.write_all(lines)) {
            // Half a line would spoil the next one too.
            file.set_len(*len)?;
            return Err(error);
        }
        (*len, *ends_mid_line) = (*len + (gap.len() + lines.len()) as u64, false);
        Ok(())
    }

    /// Can be tried again after a failure at any step. Files move up only as far as the first free
    /// number, and a move leaves one free, so no second file is ever written over.
    fn rotate(&self) -> io::Result<Current> {
        let numbered = |n: usize| match n {
            0 => self.path.clone(),
            n => self.path.with_added_extension(n.to_string()),
        };
        if self.current.is_at(&self.path)? {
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
            log.block_until_written(Duration::from_secs(30));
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
        log.block_until_written(Duration::from_secs(30));
        assert_eq!(fs::read_to_string(&file).unwrap(), "1\n{\"to\n2\n");
    }
}
