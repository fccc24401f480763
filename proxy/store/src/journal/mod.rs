//! The journal: every change to the ledger, in files that outlive the process.
//!
//! It is a folder of numbered segments (`0000000001.log`), whose bytes [`format`] describes.
//! Replaying them in order gives the ledger. Only the newest is written. Each start begins a new
//! one, so nothing ever follows a record that was cut short.
//!
//! Compacting begins a segment, copies all that is live into it, syncs it, and deletes the others,
//! oldest first. A replay gives the same ledger at every step, so a kill may come at any time.
//!
//! After a failed write the files have a gap, so appending stops. Compacting closes the gap.

mod format;

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufReader, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use outwarden_rules::Time;
use outwarden_rules::conflict::is_order;
use outwarden_rules::ledger::Key;
use parking_lot::Mutex;

use self::format::Unreadable;
pub(crate) use self::format::{PRIVATE, size_of_scope};
use crate::row::Change;
use crate::writer::{self, Sink, Writer};

/// The files may hold twice the live data and this much more.
const SLACK_BYTES: u64 = 1 << 20;
/// Each start adds one.
const MOST_SEGMENTS: usize = 8;
/// A disk that takes longer over one write counts as failing, and nobody waits for it any more.
const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Journal {
    folder: Folder,
    writer: Arc<Writer<Tail>>,
    failing: Arc<AtomicBool>,
    compacting: Mutex<()>,
}

#[derive(Default)]
struct Tail {
    /// The newest segment, unless a write to it has failed.
    file: Option<Arc<File>>,
    unsynced: bool,
    /// Of all segments together.
    bytes: u64,
    /// From a failed write until the end of the compaction that makes up for it.
    failing: Arc<AtomicBool>,
    /// Whether there is damage or a pile of segments to clear away.
    untidy: bool,
}

impl Journal {
    /// Replays what is there into `load`. Being unable to write is no error, but an alarm.
    pub(crate) fn open(
        folder: PathBuf,
        now: Time,
        mut load: impl FnMut(Key, &[Change<'_>]),
    ) -> Result<Self, OpenError> {
        let folder = Folder(folder);
        let in_folder =
            |cause: io::Error| OpenError { path: folder.0.clone(), cause: cause.into() };
        let segments = folder.segments().map_err(in_folder)?;
        let mut tail = Tail { untidy: segments.len() >= MOST_SEGMENTS, ..Tail::default() };
        for path in segments.into_iter().map(|number| folder.path(number)) {
            let mut replay = || {
                let file = File::open(&path)?;
                tail.bytes += file.metadata()?.len();
                format::read(BufReader::with_capacity(1 << 16, file), now, &mut load)
            };
            let damaged = replay().map_err(|cause| OpenError { path: path.clone(), cause })?;
            if damaged > 0 {
                let path = path.display();
                tracing::warn!("skipped {damaged} damaged bytes in {path}, so locks may be lost");
                tail.untidy = true;
            }
        }
        match folder.begin_segment() {
            Ok((_, file)) => tail.file = Some(file),
            Err(error) => tail.fail(&error),
        }
        let failing = tail.failing.clone();
        let writer = Writer::new(tail);
        Ok(Self { folder, writer, failing, compacting: Mutex::default() })
    }

    /// The record outlives a killed process only once it is [`written`](Self::written).
    pub(crate) fn append<'a>(&self, scope: Key, changes: impl Iterator<Item = Change<'a>> + Clone) {
        self.writer.append(|bytes| {
            format::write(bytes, scope, changes.clone());
            // A second time, so that a damaged byte lifts no halt.
            for order in changes.filter(|(key, _)| is_order(*key)) {
                format::write(bytes, scope, std::iter::once(order));
            }
        });
    }

    pub(crate) fn written(&self) -> impl Future<Output = ()> {
        self.writer.written(PATIENCE)
    }

    pub(crate) fn block_until_written(&self) {
        self.writer.block_until_written(PATIENCE);
    }

    /// Starts a write, and does not wait for it.
    pub(crate) fn wake(&self) {
        self.writer.wake();
    }

    pub(crate) fn sync(&self) {
        let unsynced = {
            let mut tail = self.writer.flush();
            let unsynced = std::mem::take(&mut tail.unsynced);
            tail.file.clone().filter(|_| unsynced)
        };
        if let Some(Err(error)) = unsynced.map(|file| file.sync_data()) {
            self.writer.flush().fail(&error);
        }
    }

    pub(crate) fn is_failing(&self) -> bool {
        self.failing.load(Relaxed) || writer::is_stalled(PATIENCE)
    }

    pub(crate) fn needs_compacting(&self, live_bytes: u64) -> bool {
        let tail = self.writer.flush();
        self.failing.load(Relaxed) || tail.untidy || tail.bytes > 2 * live_bytes + SLACK_BYTES
    }

    /// Replaces every segment with one that holds what `append_live` appends for each scope.
    /// The scopes are asked for only once new records go to that segment.
    pub(crate) fn compact(&self, scopes: impl FnOnce() -> Vec<Key>, append_live: impl Fn(Key)) {
        let _alone = self.compacting.lock();
        let healing = self.failing.load(Relaxed);
        self.sync();
        let (number, file) = match self.folder.begin_segment() {
            Ok(segment) => segment,
            Err(_) if healing => return,
            Err(error) => return tracing::warn!("cannot compact the journal: {error}"),
        };
        let older_bytes = {
            let mut tail = self.writer.flush();
            tail.file = Some(file.clone());
            tail.bytes
        };

        for scope in scopes() {
            append_live(scope);
            if self.writer.is_backed_up() {
                drop(self.writer.flush());
            }
        }
        drop(self.writer.flush());
        if let Err(error) = file.sync_data() {
            self.writer.flush().fail(&error);
        }
        if self.writer.flush().file.is_none() {
            if healing {
                // Or else each attempt would keep what little room it had found.
                let _ = fs::remove_file(self.folder.path(number));
            }
            return;
        }
        match self.folder.remove_before(number) {
            Ok(()) => self.writer.flush().compacted(older_bytes),
            Err(error) => self.writer.flush().fail(&error),
        }
    }
}

impl Sink for Tail {
    fn write(&mut self, records: &[u8], dropped: usize) {
        if dropped > 0 {
            self.fail(&io::Error::other("the disk does not keep up"));
        }
        match self.file.as_deref().map(|mut file| file.write_all(records)) {
            Some(Ok(())) => (self.bytes, self.unsynced) = (self.bytes + records.len() as u64, true),
            Some(Err(error)) => self.fail(&error),
            None => {}
        }
    }
}

impl Tail {
    fn fail(&mut self, error: &io::Error) {
        self.file = None;
        if !self.failing.swap(true, Relaxed) {
            tracing::error!(
                "cannot write the journal: {error}. Traffic goes on from memory, but until the \
                 disk takes writes again a restart would forget new locks, halts and stops"
            );
        }
    }

    fn compacted(&mut self, freed_bytes: u64) {
        self.bytes -= freed_bytes;
        self.untidy = false;
        if self.file.is_some() && self.failing.swap(false, Relaxed) {
            tracing::info!("the journal is whole again");
        }
    }
}

struct Folder(PathBuf);

impl Folder {
    /// Their numbers, oldest first. Files that are named otherwise are left alone.
    fn segments(&self) -> io::Result<Vec<u64>> {
        let files = match fs::read_dir(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            files => files?,
        };
        let mut numbers = Vec::new();
        for file in files {
            let path = file?.path();
            let number = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
            numbers.extend(number.filter(|&number| self.path(number) == path));
        }
        numbers.sort_unstable();
        Ok(numbers)
    }

    fn begin_segment(&self) -> io::Result<(u64, Arc<File>)> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        let number = self.segments()?.last().map_or(1, |last| last.saturating_add(1));
        let path = self.path(number);
        let mut file = File::options().append(true).create_new(true).mode(0o600).open(&path)?;
        // Synced at once, so that a loss of power cannot leave a file that looks foreign.
        let begun = file.write_all(&format::header()).and_then(|()| file.sync_data());
        if let Err(error) = begun.and_then(|()| self.sync()) {
            let _ = fs::remove_file(path);
            return Err(error);
        }
        Ok((number, Arc::new(file)))
    }

    /// Oldest first, so that no write outlives the removal that followed it.
    fn remove_before(&self, kept: u64) -> io::Result<()> {
        for number in self.segments()?.into_iter().filter(|&number| number < kept) {
            fs::remove_file(self.path(number))?;
            self.sync()?;
        }
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        File::open(&self.0)?.sync_all()
    }

    fn path(&self, number: u64) -> PathBuf {
        self.0.join(format!("{number:010}.log"))
    }
}

/// The journal could not be read. Nothing in it was changed.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {cause}", path.display())]
pub struct OpenError {
    path: PathBuf,
    cause: Unreadable,
}
