//! Commands that wipe `/`, the home folder or a disk.

use std::collections::HashMap;
use std::iter::successors;

use super::{Script, Word};
use crate::tool::path;

const DISKS: [&str; 12] =
    ["sd", "hd", "vd", "xvd", "nvme", "mmcblk", "md", "dm-", "mapper/", "disk", "rdisk", "root"];

impl Script {
    pub(in crate::tool) fn wipes(&self, workdir: Option<&str>) -> bool {
        // A subshell inherits its parent's folder until it runs `cd`.
        let mut folders = HashMap::from([(None, workdir.map(str::to_owned))]);
        for command in &self.commands {
            let mut shells = successors(Some(command.shell), |shell| Some(self.parents[(*shell)?]));
            let folder = shells.find_map(|shell| folders.get(&shell)).and_then(Option::as_deref);
            if command.layers().any(|words| wipes(words, folder)) {
                return true;
            }
            if let [program, rest @ ..] = command.as_builtin()
                && matches!(&*program.text, "cd" | "pushd" | "popd")
            {
                let moved_to = match rest.last() {
                    Some(target) => place(target, folder),
                    None => (program.text == "cd").then(|| "~".to_owned()),
                };
                folders.insert(command.shell, moved_to);
            }
        }
        self.outputs.iter().any(|file| is_disk(&file.text))
    }
}

fn wipes(words: &[Word], folder: Option<&str>) -> bool {
    let Some((program, arguments)) = words.split_first() else { return false };
    let has = |text: &str| arguments.iter().any(|word| word.text == text);
    let sets = |short: &[char], long| {
        arguments.iter().take_while(|word| word.text != "--").any(|word| word.sets(short, long))
    };
    let is_everything = |word: &Word| place(word, folder).is_some_and(|at| is_root_or_home(&at));
    let names_disk = || arguments.iter().any(|word| is_disk(&word.text));

    match program.program().as_str() {
        "rm" => sets(&['r', 'R'], "recursive") && arguments.iter().any(is_everything),
        "find" => {
            let is_unfiltered = arguments.iter().filter(|word| word.is_option()).all(|option| {
                matches!(&*option.text, "-delete" | "-depth" | "-mindepth" | "-xdev" | "-print")
            });
            has("-delete") && is_unfiltered && arguments.iter().any(is_everything)
        }
        "dd" => arguments.iter().filter_map(|word| word.text.strip_prefix("of=")).any(is_disk),
        "cp" => arguments.last().is_some_and(|target| is_disk(&target.text)),
        "wipefs" => sets(&['a'], "all") && !sets(&['n'], "no-act") && names_disk(),
        "sgdisk" => sets(&['z', 'Z'], "zap-all") && names_disk(),
        "diskutil" => arguments.first().is_some_and(|verb| {
            matches!(&*verb.text.to_lowercase(), "erasedisk" | "zerodisk" | "secureerase")
        }),
        "shred" | "blkdiscard" | "tee" | "mke2fs" | "mkswap" => names_disk(),
        name => (name.starts_with("mkfs") || name.starts_with("newfs")) && names_disk(),
    }
}

/// The path that `word` names. A quoted `~` or `*` is only a file with an odd name.
fn place(word: &Word, folder: Option<&str>) -> Option<String> {
    const LONGEST_PATH: usize = 4096;
    let is_odd_name = word.is_literal && word.text.contains(['~', '$', '*']);
    if word.text.is_empty() || word.is_option() || is_odd_name {
        return None;
    }
    Some(path::resolve(&word.text, folder)).filter(|path| path.len() <= LONGEST_PATH)
}

fn is_root_or_home(path: &str) -> bool {
    let folder = path.trim_end_matches('*').strip_suffix('/').unwrap_or(path);
    // A variable in it could stand for any depth.
    matches!(folder, "" | "/home" | "/Users" | "~/..")
        || !folder.contains('$') && path::from_home(folder).is_some_and(|rest| rest == "~")
}

fn is_disk(file: &str) -> bool {
    let file = path::resolve(file, None);
    file.strip_prefix("/dev/")
        .is_some_and(|device| DISKS.iter().any(|disk| device.starts_with(disk)))
}
