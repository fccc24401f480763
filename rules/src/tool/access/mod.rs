//! The files, hosts and commands that a call's arguments name.

mod commands;
mod mentions;
mod unexplained;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::Value;

use super::Arguments;
use super::host::Url;
use super::opacity::{Opacity, TOO_MUCH};
use super::path::{self, Path, Reach};
use super::shape::Shape;
use super::shell::{LONGEST_FOLDER, Script};
use crate::tool::catalogue::{CATALOGUE, Category, Key};

const MOST_PATHS: usize = 4096;
const MOST_GLOBS: usize = 64;
const MOST_OBJECTS: usize = 4096;
const NO_STRING: &str = "a path, URL or command that is no string";
const ODD_PATH: &str = "a path that runtimes may read otherwise";

#[derive(Clone, Debug, Default)]
pub(crate) struct Access {
    /// An allow-list must cover these, the hosts and the script's commands.
    pub(crate) paths: BTreeSet<Path>,
    pub(crate) hosts: Vec<String>,
    pub(crate) script: Script,
    /// The files that its script redirects to or from, which it must cover too.
    pub(crate) redirected: Vec<Path>,
    /// What it may reach besides, such as the words of its commands. These can only deny it.
    pub(crate) mentioned_paths: BTreeSet<Path>,
    pub(crate) mentioned_hosts: BTreeSet<String>,
    pub(crate) changes: Vec<Change>,
    /// Why it may access more than is listed here, so that no list of arguments can allow it.
    pub(crate) opacity: Opacity,
    /// Its commands as they were written.
    pub(super) texts: Vec<String>,
    /// The categories that its arguments point to.
    pub(super) signs: BTreeSet<Category>,
    pub(super) leaves_sandbox: bool,
    /// Where the call runs, which is `cwd` unless it asks for another folder.
    workdir: Option<String>,
    cwd: Option<String>,
    project: Option<String>,
}

/// A file that a call writes, moves or deletes.
#[derive(Clone, Debug)]
pub(crate) struct Change {
    /// `None` if it is computed.
    pub(crate) path: Option<Path>,
    /// Which of the script's commands does it.
    pub(crate) command: Option<usize>,
}

/// Where a call is made.
#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub(super) cwd: Option<&'a str>,
    pub(super) project: Option<&'a str>,
}

impl Access {
    pub(super) fn of(arguments: &Arguments, shape: &Shape, place: Place) -> Self {
        let [cwd, project] = [place.cwd, place.project].map(|it| Some(path::resolve(it?, None)));
        let mut access = Self { workdir: cwd.clone(), cwd, project, ..Self::default() };
        access.read_workdir(arguments);
        access.script = Script::starting_in(access.workdir.as_deref());
        access.read_paths(arguments, shape);
        access.read_patches(arguments, shape);
        access.read_urls(arguments, shape);
        access.read_commands(arguments, shape);
        access.read_described(arguments, shape);
        if shape.changes_files() {
            let project = access.project.as_deref();
            let change = |it: &Path| Change { path: Some(it.clone().near(project)), command: None };
            access.changes = access.paths.iter().map(change).collect();
        }
        let mut objects = 0;
        shape.nested(arguments, &mut |inner| {
            objects += 1;
            match objects <= MOST_OBJECTS {
                true => access.read_nested(inner, shape),
                false => access.opacity.note(TOO_MUCH),
            }
        });
        access.read_unexplained(arguments, shape);
        access.read_script();
        let is_free_text = arguments.free_text.is_some() && shape.traits.patches.is_empty();
        access.opacity.note_if(is_free_text, "free text in place of arguments");
        access
    }

    /// Whether `folder` is the one that the operator's relative names start from.
    pub(crate) fn is_project(&self, folder: &str) -> bool {
        self.locate(folder).within_project.as_deref() == Some(".")
    }

    /// A folder of the script, which is resolved already.
    pub(crate) fn locate(&self, folder: &str) -> Path {
        Path::new(folder, None, self.project.as_deref()).near(self.project.as_deref())
    }

    fn read_workdir(&mut self, arguments: &Arguments) {
        let folders = self.strings(arguments, &CATALOGUE.arguments.workdir);
        if let Some(folder) = folders.first() {
            let is_plain = path::is_plain(folder) && folders.iter().all(|other| other == folder);
            self.opacity.note_if(!is_plain, "a working folder that is not plain");
            self.workdir = Some(path::resolve(folder, self.cwd.as_deref()));
        }
        let too_long = self.workdir.take_if(|folder| folder.len() > LONGEST_FOLDER);
        self.opacity.note_if(too_long.is_some(), TOO_MUCH);
    }

    fn read_paths(&mut self, arguments: &Arguments, shape: &Shape) {
        let (common, traits) = (&CATALOGUE.arguments, shape.traits);
        let mut paths = self.strings(arguments, &common.paths);
        paths.extend(self.strings(arguments, &traits.paths));
        if !paths.iter().all(|path| shape.owns_file(path)) {
            self.signs.insert(Category::FileSystem);
        }
        let globs = self.strings(arguments, &traits.globs);
        if traits.searches && paths.is_empty() && globs.is_empty() {
            paths.push(".");
        }
        for path in &paths {
            self.add_path(path);
        }
        for folder in paths.iter().take(MOST_PATHS).filter(|_| traits.recurses) {
            let folder = self.locate(&path::resolve(folder, self.workdir.as_deref()));
            self.mention_path(Path { reach: Reach::Tree, is_word: true, ..folder });
        }
        let folder = paths.first().copied().filter(|folder| folder.len() <= LONGEST_FOLDER);
        self.opacity.note_if(globs.len() > MOST_GLOBS, TOO_MUCH);
        for glob in globs.iter().take(MOST_GLOBS) {
            let choices = path::choices(glob).unwrap_or_else(|| vec![(*glob).to_owned()]);
            for glob in &choices {
                let may_leave = path::climbs(glob) || glob.contains('{');
                self.opacity.note_if(may_leave, "a glob that may lead out of its folder");
                self.add_path(&path::resolve(glob, folder));
            }
        }
        let filters = arguments.strings(&common.filters).chain(arguments.strings(&traits.filters));
        let folder = path::resolve(folder.unwrap_or("."), self.workdir.as_deref());
        for glob in filters.flat_map(str::split_whitespace).chain(globs) {
            self.mention_glob(glob, &folder);
        }
    }

    fn read_patches(&mut self, arguments: &Arguments, shape: &Shape) {
        if shape.traits.patches.is_empty() {
            return;
        }
        let mut patches = self.strings(arguments, &shape.traits.patches);
        patches.extend(arguments.free_text);
        for patch in patches {
            self.opacity.note_if(patched(patch).next().is_none(), "a patch that names no file");
            for file in patched(patch) {
                // Hermes moves a file with `a -> b`. To others that is one name.
                self.opacity.note_if(file.contains("->"), ODD_PATH);
                file.split("->").for_each(|path| self.add_path(path.trim()));
            }
        }
    }

    fn read_urls(&mut self, arguments: &Arguments, shape: &Shape) {
        let mut urls = self.strings(arguments, &CATALOGUE.arguments.urls);
        urls.extend(self.strings(arguments, &shape.traits.urls));
        for url in urls {
            self.signs.extend(Url::category(url));
            match Url::parse(url) {
                Url::File(path) => self.add_path(&path),
                Url::Plain(host) => self.hosts.push(host),
                Url::Doubtful(hosts) => {
                    self.hosts.extend(hosts);
                    self.opacity.note("a URL that clients may read otherwise");
                    self.mention_custom_uri(url);
                }
            }
        }
    }

    /// A server may take `repo://app/.env` for a file, wherever its path starts.
    fn mention_custom_uri(&mut self, uri: &str) {
        let Some((_, rest)) = uri.split_once(':').filter(|_| Url::category(uri).is_none()) else {
            return;
        };
        let rest = percent_decode_str(rest.trim_start_matches('/')).decode_utf8_lossy();
        self.mention_path(Path::new(&rest, None, None));
    }

    /// Arguments of any name, which the tool's schema says hold a path or a URL.
    fn read_described(&mut self, arguments: &Arguments, shape: &Shape) {
        for path in arguments.strings(&shape.described.paths) {
            self.mention_path(Path::new(path, self.workdir.as_deref(), self.project.as_deref()));
        }
        for url in arguments.strings(&shape.described.urls) {
            self.mention_url(url, ".");
        }
        self.signs.extend(shape.signs_in(arguments));
    }

    /// An object inside the arguments. Nothing says how the tool uses it.
    fn read_nested(&mut self, inner: &Arguments, shape: &Shape) {
        let (common, traits) = (&CATALOGUE.arguments, shape.traits);
        let before = self.texts.len();
        self.read_commands(inner, shape);
        let mut names_any = self.texts.len() > before;
        for path in inner.strings(&common.paths) {
            self.mention_path(Path::new(path, self.workdir.as_deref(), self.project.as_deref()));
            self.signs.insert(Category::FileSystem);
            names_any = true;
        }
        for url in inner.strings(&common.urls).chain(inner.strings(&traits.urls)) {
            self.mention_url(url, ".");
            self.signs.extend(Url::category(url));
            names_any = true;
        }
        self.signs.extend(shape.signs_in(inner));
        self.opacity.note_if(names_any, "a command, path or URL nested in its arguments");
    }

    fn add_path(&mut self, written: &str) {
        let has_room = self.paths.len() < MOST_PATHS;
        self.opacity.note_if(!has_room, TOO_MUCH);
        self.opacity.note_if(!path::is_plain(written), ODD_PATH);
        // A tool that takes no `workdir` ignores it, so the path may start from either folder.
        for folder in [&self.workdir, &self.cwd].into_iter().filter(|_| has_room) {
            self.paths.insert(Path::new(written, folder.as_deref(), self.project.as_deref()));
        }
    }

    /// The strings in these arguments. What a runtime makes of any other value is unknown.
    fn strings<'a>(&mut self, arguments: &'a Arguments, keys: &'a [Key]) -> Vec<&'a str> {
        let are_strings = arguments.items(keys).all(Value::is_string);
        self.opacity.note_if(!are_strings, NO_STRING);
        arguments.strings(keys).collect()
    }
}

/// The files that a patch's headers name.
fn patched(patch: &str) -> impl Iterator<Item = &str> {
    static HEADER: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?imR)^\s*\*\*\*\s*(?:(?:add|update|delete|move)\s+file|move\s+to):(.*)")
            .expect("the pattern is tested")
    });
    HEADER.captures_iter(patch).filter_map(|header| Some(header.get(1)?.as_str().trim()))
}
