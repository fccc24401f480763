//! Commands that wipe `/`, the home folder or a disk.

use super::{Script, Word};
use crate::tool::path;

const DISKS: [&str; 12] =
    ["sd", "hd", "vd", "xvd", "nvme", "mmcblk", "md", "dm-", "mapper/", "disk", "rdisk", "root"];

impl Script {
    pub(in crate::tool) fn wipes(&self) -> bool {
        self.commands.iter().any(|it| it.layers().any(|words| wipes(words, &it.folder)))
            || self.redirects.iter().any(|it| it.writes && is_disk(&it.file.text))
    }
}

fn wipes(words: &[Word], folder: &str) -> bool {
    let Some((program, arguments)) = words.split_first() else { return false };
    let has = |text: &str| arguments.iter().any(|word| word.text == text);
    let sets = |short: &[char], long| {
        arguments.iter().take_while(|word| word.text != "--").any(|word| word.sets(short, long))
    };
    let is_everything = |word: &Word| word.place(folder).is_some_and(|at| is_root_or_home(&at));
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
