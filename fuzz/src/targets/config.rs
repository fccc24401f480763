//! Files that people write.

#[path = "../../../proxy/cli/integrate/yaml.rs"]
mod yaml;

use outwarden_rules::{Channel, RuleFile, parse_duration};
use yaml_rust2::{Yaml, YamlLoader};

/// A file loads and gives a policy for every scope, or else it has problems that can be shown.
pub(crate) fn rule_file(input: &[u8]) {
    let source = &*String::from_utf8_lossy(input);
    _ = parse_duration(source);
    let problems = match RuleFile::parse(source) {
        Ok(file) => {
            for agent in file.agents().map(|(name, _)| name).chain(["unlisted"]).take(3) {
                file.policy(agent);
                file.chat_policy(agent, Channel::WhatsApp, None);
                file.rooms().take(3).for_each(|room| _ = file.room_policy(agent, room));
            }
            file.warnings
        }
        Err(problems) if problems.is_empty() => panic!("it is refused with no reason"),
        Err(problems) => problems,
    };
    assert!(problems.iter().take(8).all(|problem| !problem.render("f", source).is_empty()));
}

/// A name that is added is then listed, once, and is gone when it is removed. Comments stay.
pub(crate) fn yaml_list(input: &[u8]) {
    let source = &*String::from_utf8_lossy(input);
    let with = |text: &str| yaml::with(text, PATH, "outwarden");
    let lists = |text: &str| yaml::lists(text, PATH, "outwarden");

    // Aliases could fill the memory.
    let Some(Ok(added)) = (!source.contains('*')).then(|| with(source)) else { return };
    assert_eq!(lists(&added), Ok(true));
    assert_eq!(with(&added).as_ref(), Ok(&added));
    assert_eq!(added.matches('#').count(), source.matches('#').count());
    // It stays if a comment would go with it.
    let Ok(removed) = yaml::without(&added, PATH, "outwarden") else { return };
    assert_eq!(lists(&removed), Ok(false));

    // To a whole parser, nothing else has changed.
    if source.ends_with('\n')
        && let Some((mut names, rest)) = parsed(source)
    {
        let name = Yaml::String("outwarden".into());
        if !names.contains(&name) {
            names.push(name.clone());
        }
        assert_eq!(parsed(&added), Some((names.clone(), rest.clone())), "{added:?}");
        names.retain(|listed| *listed != name);
        assert_eq!(parsed(&removed), Some((names, rest)), "{removed:?}");
    }
}

/// The list at `PATH`, and all other entries at its level and the one above.
fn parsed(text: &str) -> Option<(Vec<Yaml>, [Yaml; 2])> {
    // That parser reads an empty block of text differently at the very end of a file.
    let text = format!("{text}last-key: 0\n");
    let mut node = YamlLoader::load_from_str(&text).ok()?.pop().unwrap_or(Yaml::Null);
    let others = PATH.map(|key| {
        let mut entries = std::mem::replace(&mut node, Yaml::Null).into_hash().unwrap_or_default();
        node = entries.remove(&Yaml::String(key.into())).unwrap_or(Yaml::Null);
        Yaml::Hash(entries)
    });
    Some((node.into_vec().unwrap_or_default(), others))
}

const PATH: [&str; 2] = ["plugins", "enabled"];
