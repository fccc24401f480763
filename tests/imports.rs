//! In every crate, imports between the top-level modules run one way.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

#[test]
fn no_crate_has_a_circle_of_imports() {
    let mut roots = vec![PathBuf::from("proxy/cli/main.rs")];
    for folder in [".", "proxy"].iter().flat_map(|parent| fs::read_dir(parent).unwrap()) {
        roots.extend(Some(folder.unwrap().path().join("src/lib.rs")).filter(|root| root.exists()));
    }
    // It is test code, and borrows files from the others.
    roots.retain(|root| !root.starts_with("./fuzz"));
    assert!(roots.len() > 5, "found only {roots:?}");

    let describe = |root: &PathBuf| {
        let circle = circle(&fs::read_to_string(root).unwrap(), root.parent().unwrap())?;
        Some(format!("{}: {circle}", root.display()))
    };
    let circles: Vec<_> = roots.iter().filter_map(describe).collect();
    assert!(
        circles.is_empty(),
        "move what these modules share below them:\n{}",
        circles.join("\n")
    );
}

#[test]
fn a_circle_is_found_however_it_is_written() {
    for (b, expected) in [
        ("use crate::a::A;", Some("a -> b -> a")),
        ("use crate::{c::{self, C}, Renamed};", Some("a -> b -> a")),
        ("mod inner { fn f() { run!(super::super::a::A) } }", Some("a -> b -> a")),
        ("use super::InRoot;", Some("b -> the root (InRoot) -> b")),
        ("mod a {} mod inner { use super::a; }", None),
        ("#[cfg(test)] mod tests { use crate::a; } const A: &str = \"crate::a\";", None),
    ] {
        let root = "mod a { use crate::b; } mod c {} pub use a::{A as Renamed}; struct InRoot;";
        let found = circle(&format!("{root} mod b {{ {b} }}"), Path::new(""));
        assert_eq!(found.as_deref(), expected, "{b}");
    }
}

/// A circle in the crate whose root has this source. The root counts as importing every module.
fn circle(root: &str, folder: &Path) -> Option<String> {
    let mut found = Crate::default();
    found.read(root.parse().unwrap(), &[], folder);

    let mut graph = Graph::new();
    for (module, name) in &found.uses {
        let owner = match found.reexports.get(name) {
            _ if found.modules.contains(name) => name.clone(),
            Some(owner) if found.modules.contains(owner) => owner.clone(),
            _ => {
                let root = format!("the root ({name})");
                graph.insert(root.clone(), found.modules.clone());
                root
            }
        };
        graph.entry(module.clone()).or_default().extend((owner != *module).then_some(owner));
    }
    let circles = graph.keys().filter_map(|start| way_back(&graph, start));
    circles.min_by_key(|circle| (circle.len(), circle.clone())).map(|circle| circle.join(" -> "))
}

type Graph = BTreeMap<String, BTreeSet<String>>;

/// The shortest path from `start` back to itself.
fn way_back<'a>(graph: &'a Graph, start: &'a str) -> Option<Vec<&'a str>> {
    let (mut paths, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(path) = paths.pop_front() {
        for next in graph.get(*path.last()?).into_iter().flatten().filter(|it| seen.insert(*it)) {
            let longer = [&path[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            paths.push_back(longer);
        }
    }
    None
}

#[derive(Default)]
struct Crate {
    modules: BTreeSet<String>,
    /// Each name that the root imports, with the first segment of its path.
    reexports: BTreeMap<String, String>,
    /// Each top-level module, with a name that it takes from the root.
    uses: BTreeSet<(String, String)>,
}

impl Crate {
    /// Reads the code of the module at `path`, whose submodules are in `folder`.
    fn read(&mut self, code: TokenStream, path: &[&str], folder: &Path) {
        let (trees, words) = split(code);
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let to_root = ["super", ":", ":"].repeat(path.len());
        let mut at = 0;
        while at < words.len() {
            let (rest, mut step) = (&words[at..], 1);
            let until = |ends: &[&str]| rest.iter().take_while(|it| !ends.contains(it)).count();
            match *rest {
                ["#", "[cfg(test)]", ..] => step = until(&[";", ",", "{}"]) + 1,
                ["mod", name, body @ (";" | "{}"), ..] => {
                    let files =
                        [folder.join(format!("{name}.rs")), folder.join(name).join("mod.rs")];
                    let file = || files.iter().find_map(|file| fs::read_to_string(file).ok());
                    let code = match body {
                        ";" => file()
                            .unwrap_or_else(|| panic!("found none of {files:?}"))
                            .parse()
                            .unwrap(),
                        _ => inside(&trees[at + 2]),
                    };
                    self.modules.extend(path.is_empty().then(|| name.to_owned()));
                    self.read(code, &[path, &[name]].concat(), &folder.join(name));
                    step = 3;
                }
                ["use", "self" | "crate", _, _, owner, ..] | ["use", owner, ..]
                    if path.is_empty() =>
                {
                    let names =
                        last_segments(trees[at..at + until(&[";"])].iter().cloned().collect());
                    self.reexports.extend(names.into_iter().map(|name| (name, owner.to_owned())));
                }
                _ if path.is_empty() => {}
                ["crate", ":", ":", ..] => self.note(path[0], &trees[at + 3]),
                _ if rest.starts_with(&to_root) => self.note(path[0], &trees[at + to_root.len()]),
                _ => self.read(inside(&trees[at]), path, folder),
            }
            at += step;
        }
    }

    /// `tree` follows `crate::`. It is one name, or paths in braces.
    fn note(&mut self, module: &str, tree: &TokenTree) {
        let (_, words) =
            split(if let TokenTree::Group(_) = tree { inside(tree) } else { tree.clone().into() });
        let names = words.split(|word| word == ",").filter_map(<[_]>::first);
        self.uses.extend(names.map(|name| (module.to_owned(), name.clone())));
    }
}

/// The names that a `use` brings in.
fn last_segments(code: TokenStream) -> Vec<String> {
    let trees: Vec<_> = code.into_iter().collect();
    let ends = trees.split(|tree| tree.to_string() == ",").filter_map(<[_]>::last);
    ends.flat_map(|end| match end {
        TokenTree::Group(paths) => last_segments(paths.stream()),
        name => vec![name.to_string()],
    })
    .collect()
}

/// The tokens, and the text of each. A block is `{}`.
fn split(code: TokenStream) -> (Vec<TokenTree>, Vec<String>) {
    let text = |tree: &TokenTree| match tree {
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => "{}".to_owned(),
        other => other.to_string().replace(' ', ""),
    };
    code.into_iter().map(|tree| (tree.clone(), text(&tree))).unzip()
}

fn inside(tree: &TokenTree) -> TokenStream {
    match tree {
        TokenTree::Group(group) => group.stream(),
        _ => TokenStream::new(),
    }
}
