//! The notes of deliberations, as files in the state folder.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;

use super::{Error, StateDir, at};
use crate::limits;

pub(crate) struct Notes {
    folder: PathBuf,
    kept: usize,
}

impl StateDir {
    pub(crate) fn notes(&self) -> Notes {
        Notes { folder: self.path.clone(), kept: limits::NOTES_FILES }
    }
}

impl Notes {
    /// Writes `STEM.md` atomically, or `STEM-2.md` and so on if other notes have that name, and
    /// returns the name. It blocks on the disk.
    pub(crate) fn save(&self, stem: &str, markdown: &str) -> Result<String, Error> {
        self.find_or_write(stem, markdown).map_err(at(&self.folder))
    }

    fn find_or_write(&self, stem: &str, markdown: &str) -> io::Result<String> {
        for count in 1..=self.kept + 1 {
            let name = if count == 1 { format!("{stem}.md") } else { format!("{stem}-{count}.md") };
            let path = self.folder.join(&name);
            if !path.try_exists()? {
                let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
                file.write_all(markdown.as_bytes())?;
                file.as_file().sync_all()?;
                match file.persist_noclobber(&path) {
                    Ok(_) => self.remove_oldest(&name)?,
                    Err(failed) if failed.error.kind() == ErrorKind::AlreadyExists => {}
                    Err(failed) => return Err(failed.error),
                }
            }
            if fs::read(&path)? == markdown.as_bytes() {
                return Ok(name);
            }
        }
        Err(io::Error::other("it holds too many notes of one minute"))
    }

    fn remove_oldest(&self, newest: &str) -> io::Result<()> {
        let mut others = Vec::new();
        for file in fs::read_dir(&self.folder)?.flatten() {
            let name =
                file.file_name().into_string().ok().filter(|it| it != newest && is_notes(it));
            others.extend(name.and_then(|it| Some((file.metadata().ok()?.modified().ok()?, it))));
        }
        others.sort();
        for (_, name) in others.iter().rev().skip(self.kept - 1) {
            let _ = fs::remove_file(self.folder.join(name));
        }
        Ok(())
    }
}

fn is_notes(name: &str) -> bool {
    let date = name.strip_prefix("deliberation-").and_then(|rest| rest.strip_suffix(".md"));
    date.is_some_and(|date| date.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notes_are_written_once_never_over_others_and_only_the_newest_stay() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("deliberation-ideas.md"), "the operator's own").unwrap();
        let notes = Notes { folder: folder.path().to_owned(), kept: 2 };
        let save = |stem, markdown| notes.save(stem, markdown).unwrap();
        assert_eq!(save("deliberation-1", "a"), "deliberation-1.md");
        assert_eq!(save("deliberation-1", "b"), "deliberation-1-2.md");
        assert_eq!(save("deliberation-1", "a"), "deliberation-1.md");
        save("deliberation-2", "c");
        save("deliberation-3", "d");

        let files = fs::read_dir(folder.path()).unwrap();
        let mut names: Vec<_> = files.map(|file| file.unwrap().file_name()).collect();
        names.sort();
        assert_eq!(names, ["deliberation-2.md", "deliberation-3.md", "deliberation-ideas.md"]);
    }
}
