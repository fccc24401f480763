//! Arguments that no catalogue or schema explains, but that look like a path or a URL.
//! They can deny a call. They never allow it, or place it in a category.

use super::{Access, MOST_OBJECTS, MOST_PATHS};
use crate::tool::Arguments;
use crate::tool::catalogue::{CATALOGUE, Category};
use crate::tool::path::{self, Path};
use crate::tool::shape::Shape;
use crate::tool::shell::LONGEST_FOLDER;

impl Access {
    pub(super) fn read_unexplained(&mut self, arguments: &Arguments, shape: &Shape) {
        if shape.is_trusted {
            return;
        }
        let is_file_tool = shape.traits.category == Some(Category::FileSystem);
        let mut read = |key_names_path: bool, text: &str| {
            if text.len() > LONGEST_FOLDER || text.contains('\n') {
                return;
            }
            if is_web_url(text) {
                // To a file tool, a URL is what it writes or looks for.
                if !is_file_tool {
                    self.mention_url(text, ".");
                }
            } else if key_names_path && self.mentioned_paths.len() < MOST_PATHS {
                let path = self.locate(&path::resolve(text, self.workdir.as_deref()));
                self.mention_path(Path { is_glob: text.contains('*'), is_word: true, ..path });
            }
        };
        if let Some(text) = arguments.free_text {
            read(is_file_tool, text);
        }
        let mut objects = 0;
        let mut read_object = |object: &Arguments| {
            objects += 1;
            let endings = &CATALOGUE.arguments.path_endings;
            for (key, text) in object.all_strings().take_while(|_| objects <= MOST_OBJECTS) {
                read(endings.iter().any(|ending| key.ends_with(ending)), text);
            }
        };
        read_object(arguments);
        arguments.nested(|_| true, &mut read_object);
    }
}

fn is_web_url(text: &str) -> bool {
    let is_web = |scheme: &str| ["http", "https"].iter().any(|it| it.eq_ignore_ascii_case(scheme));
    text.split_once("://").is_some_and(|(scheme, _)| is_web(scheme)) && !text.contains(' ')
}
