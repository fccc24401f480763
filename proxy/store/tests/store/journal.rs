//! The embedded store's files: cut, damaged, foreign and compacted.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use outwarden_store::{Purpose, Store};
use tempfile::{TempDir, tempdir};

use crate::support::*;

const FIRST: &str = "0000000001.log";

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()).collect()
}

fn folder_with(segment: &[u8]) -> TempDir {
    let dir = tempdir().unwrap();
    fs::write(dir.path().join(FIRST), segment).unwrap();
    dir
}

/// A segment that takes topics 0 to 2, and where its header and each record end.
async fn three_records() -> (Vec<u8>, Vec<usize>) {
    let dir = tempdir().unwrap();
    let (store, read) = (open(dir.path()), || fs::read(dir.path().join(FIRST)).unwrap());
    let mut ends = vec![read().len()];
    for number in 0..3 {
        take(&store, number).await.unwrap();
        ends.push(read().len());
    }
    (read(), ends)
}

#[tokio::test]
async fn a_journal_cut_at_any_byte_loads_what_is_whole_and_goes_on() {
    let (segment, ends) = three_records().await;
    for cut in 0..=segment.len() {
        let dir = folder_with(&segment[..cut]);
        take(&open(dir.path()), 3).await.unwrap();
        let expected: Vec<_> = (0..3).filter(|n| ends[n + 1] <= cut).chain([3]).collect();
        assert_eq!(held(&open(dir.path()), 4), expected, "cut at {cut}");
    }
}

#[tokio::test]
async fn damage_to_any_byte_costs_one_record() {
    let (segment, ends) = three_records().await;
    for at in ends[1]..ends[2] {
        let mut damaged = segment.clone();
        damaged[at] ^= 0x40;
        assert_eq!(held(&open(folder_with(&damaged).path()), 3), [0, 2], "damage at {at}");
    }
}

#[test]
fn a_newer_or_foreign_file_is_refused_and_left_as_it_is() {
    for (bytes, cause) in [
        (&b"outwarden journal\n\x03\0\0\0and more"[..], "in format 3"),
        (b"Dear diary", "no Outwarden journal"),
    ] {
        let dir = folder_with(bytes);
        let error = Store::open(dir.path().into(), 9, NOW).err().unwrap().to_string();
        assert!(error.contains(cause) && error.contains(FIRST), "{error}");
        assert_eq!(files(dir.path()).len(), 1);
        assert_eq!(fs::read(dir.path().join(FIRST)).unwrap(), bytes);
    }
}

#[tokio::test]
async fn many_restarts_leave_one_private_segment() {
    let dir = tempdir().unwrap();
    for number in 0..10 {
        take(&open(dir.path()), number).await.unwrap();
    }
    open(dir.path()).sweep(NOW);
    let [segment] = &files(dir.path())[..] else { panic!("not compacted") };
    assert_eq!(fs::metadata(segment).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(open(dir.path()).records(), 10);
}

#[tokio::test]
async fn a_kill_at_any_byte_of_a_compaction_changes_nothing() {
    let (mut old, _) = three_records().await;
    // Damage makes the next sweep compact.
    old.extend([0; 16]);
    let dir = folder_with(&old);
    open(dir.path()).sweep(NOW);
    let [new] = &files(dir.path())[..] else { panic!("not compacted") };
    let copy = fs::read(new).unwrap();

    for cut in 0..=copy.len() {
        let killed = folder_with(&old);
        fs::write(killed.path().join(new.file_name().unwrap()), &copy[..cut]).unwrap();
        assert_eq!(held(&open(killed.path()), 3), [0, 1, 2], "killed at {cut}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn compacting_under_load_loses_nothing_and_revives_nothing() {
    const EACH: usize = 10_000;
    let dir = tempdir().unwrap();
    let store = Arc::new(open(dir.path()));
    let writers = [0, 1, 2].map(|writer| {
        let store = store.clone();
        tokio::spawn(async move {
            for number in writer * EACH..(writer + 1) * EACH {
                take(&store, number).await.unwrap();
                if number % 100 != 0 {
                    free(&store, number).await;
                }
            }
        })
    });
    while !writers.iter().all(|writer| writer.is_finished()) {
        store.sweep(NOW);
    }
    store.sweep(NOW);
    drop(store);

    let bytes: u64 = files(dir.path()).iter().map(|file| fs::metadata(file).unwrap().len()).sum();
    assert!(bytes < 2 << 20, "{bytes} bytes");
    assert_eq!(held(&open(dir.path()), 3 * EACH), (0..3 * EACH).step_by(100).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_full_store_still_takes_a_halt() {
    use outwarden_rules::halt::Halts;

    let dir = tempdir().unwrap();
    let store = Store::open(dir.path().into(), 0, NOW).unwrap();
    assert!(take(&store, 0).await.is_err());
    store
        .transact((Halts::SCOPE, Purpose::Order), NOW, |ledger| Halts::halt(None, ledger))
        .await
        .unwrap();
    assert!(store.read_local(Halts::SCOPE, NOW, Halts::read).cover("scout"));
}

#[tokio::test]
async fn damage_to_any_byte_lifts_no_halt() {
    use outwarden_rules::halt::Halts;

    let dir = tempdir().unwrap();
    let (store, read) = (open(dir.path()), || fs::read(dir.path().join(FIRST)).unwrap());
    let header = read().len();
    let halt =
        store.transact((Halts::SCOPE, Purpose::Decision), NOW, |it| Halts::halt(Some("a"), it));
    halt.await.unwrap();
    for at in header..read().len() {
        let mut damaged = read();
        damaged[at] ^= 0x40;
        let halts = open(folder_with(&damaged).path()).read_local(Halts::SCOPE, NOW, Halts::read);
        assert!(halts.cover("a"), "damage at {at}");
    }
}
