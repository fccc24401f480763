//! The command's view of the files: the host's own, with a few paths covered by read-only mounts.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CString;
use std::fs::{self, File};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, thread};

use parking_lot::Mutex;
use rustix::fs::{CWD, Mode, OFlags, StatVfsMountFlags, open, statvfs};
use rustix::mount::{
    MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount, mount_change,
    move_mount, open_tree,
};
use rustix::process::chroot;

use super::remedy::Required;
use super::watch::{Watch, steps_to};
use super::{sys, system_files};
use crate::error::Error;
use crate::plan::{Plan, Protected};

const SOURCE: &str = "outwarden-contain";

pub(super) struct Mounts {
    /// A tmpfs for what the covers show. It lies beneath the state folder's own cover.
    stage: File,
    staged: AtomicUsize,
    /// The files that stay in sight, as read before their folders were covered.
    visible: Vec<(PathBuf, Vec<u8>)>,
    covers: Mutex<BTreeMap<PathBuf, Cover>>,
    watch: Watch,
}

enum Cover {
    ReadOnly,
    Empty,
    /// The file in the stage that is shown in its place.
    Replaced(PathBuf),
}

impl Mounts {
    pub(super) fn new(plan: &Plan) -> Result<Self, Error> {
        let Plan { state_dir, protected, .. } = plan;
        let working = std::env::current_dir()
            .map_err(|cause| Error::Failed(format!("cannot use the working folder: {cause}")))?;
        let hidden = || protected.hidden.iter().chain([state_dir]);
        if let Some(folder) = hidden().flat_map(fs::canonicalize).find(|it| working.starts_with(it))
        {
            let folder = folder.display();
            return Err(Error::Failed(format!("{folder} is hidden from it. Start it elsewhere")));
        }
        let read = |path: &PathBuf| Some((path.clone(), fs::read(path).ok()?));
        let visible = protected.visible.iter().filter_map(read).collect();
        let ways = steps_to(hidden().chain(&protected.read_only));

        let old_root = move_to_a_copy().required("copy mounts")?;
        let flags = MountFlags::NOSUID | MountFlags::NODEV;
        mount(SOURCE, state_dir, "tmpfs", flags, c"mode=755").required("mount a tmpfs")?;
        let ((staged, covers), watch) = (Default::default(), Watch::new()?);
        let mounts = Self { stage: File::open(state_dir)?, staged, visible, covers, watch };
        mounts.pin(&ways, old_root)?;

        // An older kernel or a folder with mounts of its own leaves only the bundles.
        let _ = mounts.add_root(plan);
        for (path, contents) in system_files::replacements(plan) {
            let cover = Cover::Replaced(mounts.stage_file(&contents)?);
            mounts.covers.lock().insert(path, cover);
        }
        // The stage would pass for this folder's cover, so it is not left to `cover_all`.
        attach(read_only(&mounts.stage_folder(state_dir)?)?, &state_dir.canonicalize()?)?;
        mounts.protect(protected)?;
        // From here on, the command's namespace gets each mount that is made in ours.
        let shared = MountPropagationFlags::SHARED | MountPropagationFlags::REC;
        mount_change("/", shared).map_err(io::Error::from)?;
        // Until now it was in the old tree.
        let _ = std::env::set_current_dir(working);
        Ok(mounts)
    }

    /// Nothing is ever uncovered, since a file that the rules no longer name may still hold a secret.
    pub(super) fn protect(&self, protected: &Protected) -> io::Result<()> {
        for path in &protected.read_only {
            self.covers.lock().entry(path.clone()).or_insert(Cover::ReadOnly);
        }
        self.covers.lock().extend(protected.hidden.iter().map(|it| (it.clone(), Cover::Empty)));
        self.cover_all()
    }

    /// A file that is replaced from outside, as editors save one, loses its cover.
    pub(super) fn watch(
        self: Arc<Self>,
        warn: impl Fn(io::Error) + Send + 'static,
    ) -> io::Result<()> {
        let watching = move || {
            while self.watch.changed().is_ok() {
                self.cover_all().unwrap_or_else(&warn);
            }
        };
        thread::Builder::new().spawn(watching).map(drop)
    }

    /// Goes on past a failure, and returns the first.
    fn cover_all(&self) -> io::Result<()> {
        let covers = self.covers.lock();
        self.watch.add(&covers.keys().collect::<Vec<_>>());
        let cover = |(path, cover): (&PathBuf, _)| match self.cover(path, cover) {
            Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                Err(io::Error::other(format!("cannot cover {}: {cause}", path.display())))
            }
            _ => Ok(()),
        };
        covers.iter().map(cover).fold(Ok(()), Result::and)
    }

    fn cover(&self, path: &Path, cover: &Cover) -> io::Result<()> {
        // What we cannot reach, the command cannot either.
        let Ok(real) = path.canonicalize() else { return Ok(()) };
        let shown = match cover {
            Cover::ReadOnly if statvfs(&real)?.f_flag.contains(StatVfsMountFlags::RDONLY) => {
                return Ok(());
            }
            Cover::ReadOnly => real.clone(),
            _ if real.metadata()?.dev() == self.stage.metadata()?.dev() => return Ok(()),
            Cover::Empty if real.is_dir() => self.stage_folder(path)?,
            Cover::Empty => self.stage_file(b"")?,
            Cover::Replaced(staged) => staged.clone(),
        };
        attach(read_only(&shown)?, &real)
    }

    /// Keeps the folders and links on the way to a covered path from being renamed or removed.
    ///
    /// The kernel refuses that for anything that is a mount point anywhere in the namespace. So they
    /// become mount points in the old tree, which nobody can reach. The command meets no new boundary
    /// between file systems, and none is listed among its mounts, where Codex would try to cover it.
    fn pin(&self, ways: &BTreeSet<PathBuf>, old_root: OwnedFd) -> io::Result<()> {
        let (root, folder, file) = (path_of(&old_root), self.new_folder()?, self.stage_file(b"")?);
        // Children first, since a mount hides them.
        for way in ways.iter().rev().flat_map(|way| way.strip_prefix("/")).map(|it| root.join(it)) {
            let Ok(metadata) = way.symlink_metadata() else { continue };
            attach(copy_of(if metadata.is_dir() { &folder } else { &file })?, &way)?;
        }
        Ok(())
    }

    /// Lays our CA over the system's folder of roots.
    fn add_root(&self, plan: &Plan) -> io::Result<()> {
        let (folder, roots) = (self.new_folder()?, system_files::ROOTS_FOLDER);
        write(&folder.join(format!("{:08x}.0", plan.ca.subject_hash)), plan.ca.pem.as_bytes())?;
        let layers = CString::new(format!("lowerdir={}:{roots}", folder.display()))?;
        Ok(mount(SOURCE, roots, "overlay", MountFlags::RDONLY, &*layers)?)
    }

    /// A folder that holds only the visible files that lie in `hidden`.
    fn stage_folder(&self, hidden: &Path) -> io::Result<PathBuf> {
        let folder = self.new_folder()?;
        for (path, contents) in &self.visible {
            let Ok(copy) = path.strip_prefix(hidden).map(|it| folder.join(it)) else { continue };
            fs::create_dir_all(copy.parent().unwrap_or(&folder))?;
            write(&copy, contents)?;
        }
        Ok(folder)
    }

    fn stage_file(&self, contents: &[u8]) -> io::Result<PathBuf> {
        let path = self.new_path();
        write(&path, contents).map(|()| path)
    }

    fn new_folder(&self) -> io::Result<PathBuf> {
        let path = self.new_path();
        fs::create_dir(&path)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).map(|()| path)
    }

    fn new_path(&self) -> PathBuf {
        let number = self.staged.fetch_add(1, Ordering::Relaxed);
        path_of(&self.stage).join(number.to_string())
    }
}

/// Whether this process is contained, which the stage among its mounts shows.
pub fn is_inside() -> bool {
    let mounts = fs::read("/proc/self/mounts").unwrap_or_default();
    let is_stage = |line: &str| line.split(' ').step_by(2).take(2).eq([SOURCE, "tmpfs"]);
    String::from_utf8_lossy(&mounts).lines().any(is_stage)
}

/// For a new PID namespace.
pub(super) fn mount_proc() -> io::Result<()> {
    let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    Ok(mount("proc", "/proc", "proc", flags, None)?)
}

/// Lays a copy of the whole tree over the root, and makes it ours. Returns the root beneath.
fn move_to_a_copy() -> io::Result<OwnedFd> {
    let root = Path::new("/");
    let (old, new) = (open(root, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?, copy_of(root)?);
    attach(new.try_clone()?, root)?;
    chroot(path_of(&new))?;
    Ok(old)
}

fn path_of(file: &impl AsRawFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// With the usual mode, whatever the umask.
fn write(path: &Path, contents: &[u8]) -> io::Result<()> {
    fs::write(path, contents)?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o644))
}

/// A new mount of `path`, which is not attached yet.
fn copy_of(path: &Path) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
    Ok(open_tree(CWD, path, flags | OpenTreeFlags::AT_RECURSIVE)?)
}

fn read_only(path: &Path) -> io::Result<OwnedFd> {
    let mount = copy_of(path)?;
    sys::make_read_only(&mount).map(|()| mount)
}

/// If `path` is a link, the mount goes on the link itself.
fn attach(mount: OwnedFd, path: &Path) -> io::Result<()> {
    Ok(move_mount(mount, "", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
}
