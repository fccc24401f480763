//! The command's view of the files: the host's own, with a few paths covered by read-only mounts.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CString;
use std::fs::{self, File};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{io, thread};

use parking_lot::Mutex;
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::fs::{CWD, Mode, OFlags, StatVfsMountFlags, open, statvfs};
use rustix::mount::{
    MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, mount, mount_change,
    move_mount, open_tree,
};
use rustix::process::chroot;

use super::remedy::Required;
use super::{sys, system_files};
use crate::error::Error;
use crate::plan::{Plan, Protected};

const SOURCE: &str = "outwarden-contain";
/// As many as the kernel follows in one path.
const SYMLINKS: usize = 40;

pub(super) struct Mounts {
    /// A tmpfs for what the covers show. It lies beneath the state folder's own cover.
    stage: File,
    staged: AtomicUsize,
    covers: Mutex<BTreeMap<PathBuf, Cover>>,
    changes: OwnedFd,
}

enum Cover {
    ReadOnly,
    /// The file or folder in the stage that is shown in its place.
    Replaced(PathBuf),
}

impl Mounts {
    pub(super) fn new(plan: &Plan) -> Result<Self, Error> {
        let Plan { state_dir, protected, .. } = plan;
        let working = std::env::current_dir()?;
        let hidden = || protected.hidden.iter().chain([state_dir]);
        if let Some(folder) = hidden().flat_map(fs::canonicalize).find(|it| working.starts_with(it))
        {
            let folder = folder.display();
            return Err(Error::Failed(format!("{folder} is hidden from it. Start it elsewhere")));
        }
        // These may lie in the state folder, which is about to be covered.
        let visible = contents_of(&protected.visible);
        let mut ways = BTreeSet::new();
        hidden().chain(&protected.read_only).for_each(|path| steps_to(path, SYMLINKS, &mut ways));

        let old_root = move_to_a_copy().required("copy mounts")?;
        let flags = MountFlags::NOSUID | MountFlags::NODEV;
        mount(SOURCE, state_dir, "tmpfs", flags, c"mode=755").required("mount a tmpfs")?;
        let changes = inotify::init(CreateFlags::CLOEXEC).map_err(|cause| {
            Error::Failed(format!(
                "cannot watch files: {cause}. Raise fs.inotify.max_user_instances"
            ))
        })?;
        let (staged, covers) = Default::default();
        let mounts = Self { stage: File::open(state_dir)?, staged, covers, changes };
        mounts.pin(&ways, old_root)?;

        // An older kernel or a folder with mounts of its own leaves only the bundles.
        let _ = mounts.add_root(plan);
        for (path, contents) in system_files::replacements(plan) {
            let cover = Cover::Replaced(mounts.stage_file(&contents)?);
            mounts.covers.lock().insert(path, cover);
        }
        // The stage would pass for this folder's cover, so it is not left to `cover_all`.
        let shown = mounts.stage_folder(state_dir, &visible)?;
        attach(read_only(&shown)?, &state_dir.canonicalize()?)?;
        mounts.protect(protected, &visible)?;
        // From here on, the command's namespace gets each mount that is made in ours.
        let shared = MountPropagationFlags::SHARED | MountPropagationFlags::REC;
        mount_change("/", shared).map_err(io::Error::from)?;
        // Until now it was in the old tree.
        let _ = std::env::set_current_dir(working);
        Ok(mounts)
    }

    /// Nothing is ever uncovered, since a file that the rules no longer name may still hold a secret.
    pub(super) fn add(&self, protected: &Protected) {
        let _ = self.protect(protected, &contents_of(&protected.visible));
    }

    /// A file that is replaced from outside, as editors save one, loses its cover.
    pub(super) fn watch(self: Arc<Self>) -> io::Result<()> {
        let watching = move || {
            while rustix::io::read(&self.changes, &mut [MaybeUninit::uninit(); 4096]).is_ok() {
                let _ = self.cover_all();
            }
        };
        thread::Builder::new().spawn(watching).map(drop)
    }

    fn protect(&self, protected: &Protected, visible: &[(PathBuf, Vec<u8>)]) -> io::Result<()> {
        for path in &protected.read_only {
            self.covers.lock().entry(path.clone()).or_insert(Cover::ReadOnly);
        }
        for path in &protected.hidden {
            if !matches!(self.covers.lock().get(path), Some(Cover::Replaced(_))) {
                let empty = match path.is_dir() {
                    true => self.stage_folder(path, visible)?,
                    false => self.stage_file(b"")?,
                };
                self.covers.lock().insert(path.clone(), Cover::Replaced(empty));
            }
        }
        self.cover_all()
    }

    /// Goes on past a failure, and returns the first.
    fn cover_all(&self) -> io::Result<()> {
        let covers = self.covers.lock();
        let results: Vec<_> = covers.iter().map(|(path, cover)| self.cover(path, cover)).collect();
        results.into_iter().collect()
    }

    fn cover(&self, path: &Path, cover: &Cover) -> io::Result<()> {
        let real = path.canonicalize();
        for folder in
            [Some(path), real.as_deref().ok()].into_iter().flatten().flat_map(Path::parent)
        {
            // A folder that cannot be read holds nothing that the command could reach.
            let _ = inotify::add_watch(
                &self.changes,
                folder,
                WatchFlags::CREATE | WatchFlags::MOVED_TO,
            );
        }
        let Ok(real) = real else { return Ok(()) };
        let covered = || match cover {
            Cover::ReadOnly if statvfs(&real)?.f_flag.contains(StatVfsMountFlags::RDONLY) => Ok(()),
            Cover::ReadOnly => attach(read_only(&real)?, &real),
            Cover::Replaced(_) if real.metadata()?.dev() == self.stage.metadata()?.dev() => Ok(()),
            Cover::Replaced(staged) => attach(read_only(staged)?, &real),
        };
        let named = |cause| io::Error::other(format!("cannot cover {}: {cause}", path.display()));
        covered().map_err(|cause: io::Error| named(cause))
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

    /// A folder that holds only those of `visible` that lie in `hidden`.
    fn stage_folder(&self, hidden: &Path, visible: &[(PathBuf, Vec<u8>)]) -> io::Result<PathBuf> {
        let folder = self.new_folder()?;
        for (path, contents) in visible {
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

/// Adds the real path of each folder and link that `path` leads through.
fn steps_to(path: &Path, symlinks: usize, steps: &mut BTreeSet<PathBuf>) {
    for step in path.ancestors() {
        let Some((parent, name)) = step.parent().zip(step.file_name()) else { continue };
        let Ok(parent) = parent.canonicalize() else { continue };
        let step = parent.join(name);
        if steps.insert(step.clone())
            && let (Ok(target), 1..) = (step.read_link(), symlinks)
        {
            steps_to(&parent.join(target), symlinks - 1, steps);
        }
    }
}

fn contents_of(files: &[PathBuf]) -> Vec<(PathBuf, Vec<u8>)> {
    files.iter().filter_map(|path| Some((path.clone(), fs::read(path).ok()?))).collect()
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
