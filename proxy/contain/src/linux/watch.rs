//! Notices when a path comes to name another file.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rustix::fs::inotify::{self, CreateFlags, Reader, WatchFlags};

use crate::error::Error;

/// As many as the kernel follows in one path.
const SYMLINKS: usize = 40;

pub(super) struct Watch {
    events: OwnedFd,
    /// The last part of each step, since folders such as /tmp are busy with other files.
    names: Mutex<BTreeSet<OsString>>,
}

impl Watch {
    pub(super) fn new() -> Result<Self, Error> {
        let events = inotify::init(CreateFlags::CLOEXEC).map_err(|cause| {
            Error::Failed(format!(
                "cannot watch files: {cause}. Raise fs.inotify.max_user_instances"
            ))
        })?;
        Ok(Self { events, names: Mutex::default() })
    }

    pub(super) fn add(&self, paths: &[&PathBuf]) {
        let mut watched = BTreeSet::new();
        // Again until nothing is new, since a folder can appear before its parent is watched.
        loop {
            let steps = steps_to(paths.iter().copied());
            if steps == watched {
                return;
            }
            for (folder, name) in steps.iter().filter_map(|it| it.parent().zip(it.file_name())) {
                self.names.lock().insert(name.to_owned());
                // A folder that cannot be listed is left to the next order from `run`.
                let _ = inotify::add_watch(
                    &self.events,
                    folder,
                    WatchFlags::CREATE | WatchFlags::MOVED_TO,
                );
            }
            watched = steps;
        }
    }

    /// Waits for a change.
    pub(super) fn changed(&self) -> io::Result<()> {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let (mut reader, mut is_changed) = (Reader::new(&self.events, &mut buffer), false);
        while !is_changed || !reader.is_buffer_empty() {
            let event = reader.next()?;
            // An event with no name says that some were lost, or that a folder has gone.
            let name = event.file_name().map(|name| OsStr::from_bytes(name.to_bytes()));
            is_changed |= name.is_none_or(|name| self.names.lock().contains(name));
        }
        Ok(())
    }
}

/// The real path of each folder and link that `paths` lead through.
pub(super) fn steps_to<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> BTreeSet<PathBuf> {
    let mut steps = BTreeSet::new();
    paths.for_each(|path| add_steps(path, SYMLINKS, &mut steps));
    steps
}

fn add_steps(path: &Path, symlinks: usize, steps: &mut BTreeSet<PathBuf>) {
    for step in path.ancestors() {
        let Some((parent, name)) = step.parent().zip(step.file_name()) else { continue };
        let Ok(parent) = parent.canonicalize() else { continue };
        let step = parent.join(name);
        if steps.insert(step.clone())
            && let (Ok(target), 1..) = (step.read_link(), symlinks)
        {
            add_steps(&parent.join(target), symlinks - 1, steps);
        }
    }
}
