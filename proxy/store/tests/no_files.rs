//! Rotations that really fail. The limit on open files is the process's, so this test runs alone.

use std::fs;
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::Duration;

use outwarden_store::{AuditLog, Rotation};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

fn write(log: &AuditLog, lines: RangeInclusive<u32>) {
    for line in lines {
        log.append(&line.to_string());
        log.block_until_written(Duration::from_secs(30));
    }
}

/// The lines of all files, oldest first.
fn kept(folder: &Path) -> Vec<u32> {
    let names = ["log.3", "log.2", "log.1", "log"];
    let text = names.map(|name| fs::read_to_string(folder.join(name)).unwrap_or_default()).concat();
    text.lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn a_rotation_that_fails_costs_no_line_and_at_most_the_oldest_file() {
    let dir = tempfile::tempdir().unwrap();
    let log = AuditLog::open(dir.path().join("log"), Rotation { bytes: 1, keep: 3 }).unwrap();
    write(&log, 1..=4);

    // The new file cannot be opened.
    let usual = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: Some(0), ..usual }).unwrap();
    write(&log, 5..=20);
    setrlimit(Resource::Nofile, usual).unwrap();
    assert_eq!(kept(dir.path()), Vec::from_iter(2..=20));

    // Something else has taken its name.
    fs::create_dir(dir.path().join("log")).unwrap();
    write(&log, 21..=30);
    fs::remove_dir(dir.path().join("log")).unwrap();
    write(&log, 31..=31);
    assert_eq!(kept(dir.path()), Vec::from_iter(2..=31));

    // An older file cannot be moved.
    fs::remove_file(dir.path().join("log.3")).unwrap();
    fs::create_dir(dir.path().join("log.3")).unwrap();
    write(&log, 32..=40);
    fs::remove_dir(dir.path().join("log.3")).unwrap();
    write(&log, 41..=41);
    assert_eq!(kept(dir.path()), Vec::from_iter(3..=41));
    assert_eq!(fs::read_to_string(dir.path().join("log")).unwrap(), "41\n");
}
