//! Edits one list of names in a YAML file, keeping its comments and layout.
//!
//! `yaml-edit` makes the change. A second parser then reads the result, which is refused unless
//! that list is all that differs.

use yaml_edit::{Mapping, Sequence, YamlFile};
use yaml_rust2::{Yaml, YamlLoader};

/// A top-level key, and the key of a list below it.
type ListPath<'a> = [&'a str; 2];
/// Why the file cannot be edited.
type Refusal = String;

pub(super) fn lists(text: &str, path: ListPath, name: &str) -> Result<bool, Refusal> {
    Ok(Content::read(text, path)?.list.contains(&Yaml::String(name.into())))
}

pub(super) fn with(text: &str, path: ListPath, name: &str) -> Result<String, Refusal> {
    let (mut expected, item) = (Content::read(text, path)?, Yaml::String(name.into()));
    if expected.list.contains(&item) {
        return Ok(text.to_owned());
    }
    expected.list.push(item);
    edit(text, path, &expected, |root| {
        match root.get_mapping(path[0]) {
            Some(outer) if outer.is_flow_style() => return None,
            _ if root.is_flow_style() => return None,
            Some(_) => {}
            None => root.set(path[0], Mapping::new()),
        }
        let outer = root.get_mapping(path[0])?;
        if outer.get_sequence(path[1]).is_none() {
            outer.insert_at_index(0, path[1], Sequence::new());
        }
        outer.get_sequence(path[1]).map(|list| list.push(name))
    })
}

/// Keys that this leaves with nothing below them go too.
pub(super) fn without(text: &str, path: ListPath, name: &str) -> Result<String, Refusal> {
    let (mut expected, name) = (Content::read(text, path)?, Yaml::String(name.into()));
    let places: Vec<_> = (0..expected.list.len()).filter(|&at| expected.list[at] == name).collect();
    if places.is_empty() {
        return Ok(text.to_owned());
    }
    expected.list.retain(|item| *item != name);
    edit(text, path, &expected, |root| {
        let outer = root.get_mapping(path[0]).filter(|outer| !outer.is_flow_style())?;
        let list = outer.get_sequence(path[1])?;
        if !expected.list.is_empty() || list.is_flow_style() {
            places.iter().rev().try_for_each(|&at| list.remove(at).map(drop))
        } else if outer.len() > 1 {
            outer.remove(path[1]).map(drop)
        } else {
            root.remove(path[0]).map(drop)
        }
    })
}

fn edit(
    text: &str,
    path: ListPath,
    expected: &Content,
    change: impl FnOnce(&Mapping) -> Option<()>,
) -> Result<String, Refusal> {
    let edited = || {
        let file: YamlFile = text.parse().ok()?;
        let root = file.ensure_document().as_mapping()?;
        change(&root)?;
        // A file with no settings left is written with `{}` for them.
        let text = file.to_string();
        Some(text.strip_suffix("{}\n").filter(|_| root.is_empty()).unwrap_or(&text).to_owned())
    };
    let is_faithful = |edited: &String| Content::read(edited, path).as_ref() == Ok(expected);
    let refusal =
        || format!("a change to `{}` could disturb its form or a comment", path.join("."));
    edited().filter(is_faithful).ok_or_else(refusal)
}

/// All that a file says.
#[derive(PartialEq)]
struct Content {
    list: Vec<Yaml>,
    /// The other entries at the top level, and those beside the list.
    others: [Yaml; 2],
    /// Whatever follows a `#` on each line.
    comments: Vec<String>,
}

impl Content {
    fn read(text: &str, path: ListPath) -> Result<Self, Refusal> {
        // The parser's own message could quote a secret.
        let documents = YamlLoader::load_from_str(text)
            .map_err(|error| format!("line {} is not valid YAML", error.marker().line()))?;
        let mut node = match &documents[..] {
            [] => Yaml::Null,
            [only] => only.clone(),
            _ => return Err("it holds several documents".into()),
        };
        let mut others = [Yaml::Null, Yaml::Null];
        for (key, other) in path.into_iter().zip(&mut others) {
            let mut entries = match node {
                // A key that is added would hide the one that is merged in.
                Yaml::Hash(entries) if entries.contains_key(&Yaml::String("<<".into())) => {
                    return Err(format!("`<<` may take `{key}` from elsewhere"));
                }
                Yaml::Hash(entries) => entries,
                Yaml::Null | Yaml::BadValue => Default::default(),
                _ => return Err(format!("`{key}` is not in a mapping")),
            };
            node = entries.remove(&Yaml::String(key.into())).unwrap_or(Yaml::Null);
            *other = Yaml::Hash(entries);
        }
        let list = if node.is_null() { Some(Vec::new()) } else { node.into_vec() };
        let list = list.ok_or_else(|| format!("`{}` is not a list", path.join(".")))?;
        let comments = text.lines().filter_map(|line| Some(line.split_once('#')?.1.to_owned()));
        Ok(Self { list, others, comments: comments.collect() })
    }
}
