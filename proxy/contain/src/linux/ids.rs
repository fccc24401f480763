//! Gives a new user namespace the ids of ours, so that files keep their owners.

use std::{fs, io};

use rustix::process::{getegid, geteuid};

/// Root may map every id, and any other user only its own.
pub(super) fn map(pid: u32) -> io::Result<()> {
    let write = |file: &str, text: &str| fs::write(format!("/proc/{pid}/{file}"), text);
    let own = |id: u32| format!("{id} {id} 1");
    write("uid_map", &all("uid_map")?).or_else(|_| write("uid_map", &own(geteuid().as_raw())))?;
    write("gid_map", &all("gid_map")?).or_else(|_| {
        write("setgroups", "deny")?;
        write("gid_map", &own(getegid().as_raw()))
    })
}

/// Each range of ids that we have, mapped to itself.
fn all(file: &str) -> io::Result<String> {
    let to_itself = |line: &str| {
        let mut columns = line.split_whitespace();
        let (first, count) = (columns.next()?, columns.nth(1)?);
        Some(format!("{first} {first} {count}\n"))
    };
    Ok(fs::read_to_string(format!("/proc/self/{file}"))?.lines().filter_map(to_itself).collect())
}
