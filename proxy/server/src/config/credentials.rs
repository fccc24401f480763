//! Reads the tokens and secrets that the rule file names, from variables and files.

use std::fs;
use std::path::{Path, PathBuf};

use outwarden_rules::Credential;
use outwarden_rules::file::{Agent, Notify, NotifyChannel, Problem, SecretSource};
use outwarden_rules::pii::SHORTEST_SECRET;
use outwarden_wire::notice;

pub(super) fn token(name: &str, agent: &Agent, folder: &Path) -> Result<String, Problem> {
    let at = |key| ["agent", name, key];
    // A warning only, as `check` often runs without the service's variables.
    let locked_out =
        |key, why| Problem::warning(&at(key), format!("{why}, so `{name}` cannot sign in"));
    match read_token(&agent.token_env, &agent.token_file, folder, &at("token_file"))? {
        Some((key, token)) if token.is_empty() => {
            Err(locked_out(key, "this is empty or unset").help("put a long random token there"))
        }
        Some((_, token)) => Ok(token),
        None if agent.token_env.is_some() => {
            Err(Problem::error(&at("token_file"), "this agent has two tokens")
                .help("keep either `token_env` or `token_file`"))
        }
        None => Err(locked_out("", "it has no token").help("add `token_env` or `token_file`")),
    }
}

/// Where alerts go, with the bot's token.
pub(crate) struct Target {
    pub(crate) channel: NotifyChannel,
    pub(crate) chat: String,
    pub(crate) token: Credential,
}

pub(super) fn notify_target(notify: &Notify, folder: &Path) -> Result<Target, Problem> {
    let Notify { channel, chat, token_env, token_file, .. } = notify.clone();
    let at = |key| ["operator", "notify", key];
    if !notice::is_chat(channel, &chat) {
        return Err(Problem::error(&at("chat"), "this is no chat's id")
            .help("on Discord, give the channel's number"));
    }
    let Some((key, token)) = read_token(&token_env, &token_file, folder, &at("token_file"))? else {
        return Err(Problem::error(&["operator", "notify"], "alerts need one bot token")
            .help("give either `token_env` or `token_file`"));
    };
    if token.is_empty() || !notice::is_token(&token) {
        let why = if token.is_empty() { "this is empty or unset" } else { "this holds no token" };
        return Err(Problem::warning(&at(key), format!("{why}, so no alert can be sent"))
            .help("put the bot's token there, with nothing before or after it"));
    }
    Ok(Target { channel, chat, token: Credential(token) })
}

/// The key that names the token, and the token. `None` unless exactly one of the two is set.
fn read_token(
    variable: &Option<String>,
    file: &Option<PathBuf>,
    folder: &Path,
    file_keys: &[&str],
) -> Result<Option<(&'static str, String)>, Problem> {
    let (key, token) = match (variable, file) {
        (Some(variable), None) => ("token_env", std::env::var(variable).unwrap_or_default()),
        (None, Some(path)) => ("token_file", read_file(folder, path, file_keys)?),
        _ => return Ok(None),
    };
    Ok(Some((key, token.trim_start_matches('\u{feff}').trim().to_owned())))
}

/// A variable holds one value. A file holds one a line, bare or as `NAME=value`.
pub(super) fn secret_values(source: &SecretSource, folder: &Path) -> Result<Vec<String>, Problem> {
    let path: Vec<&str> = source.path.iter().map(String::as_str).collect();
    let mut values = vec![std::env::var(&source.name).unwrap_or_default().trim().to_owned()];
    if source.is_file {
        let text = read_file(folder, Path::new(&source.name), &path)?;
        values = text.trim_start_matches('\u{feff}').lines().filter_map(value_in_line).collect();
    }
    values.retain(|value| value.len() >= SHORTEST_SECRET);
    if values.is_empty() {
        return Err(Problem::warning(&path, "this holds no value to guard").help(format!(
            "it must be set, and a value needs {SHORTEST_SECRET} characters or more"
        )));
    }
    Ok(values)
}

/// `keys` is the setting that names the file, for the error.
fn read_file(folder: &Path, path: &Path, keys: &[&str]) -> Result<String, Problem> {
    fs::read_to_string(folder.join(path)).map_err(|cause| {
        Problem::error(keys, format!("cannot read this file: {cause}"))
            .help("a relative path starts at the rule file's folder")
    })
}

fn value_in_line(line: &str) -> Option<String> {
    let line = Some(line.trim()).filter(|line| !line.starts_with('#'))?;
    // Base64 can end in `=` too.
    let assigned = line.split_once('=').filter(|(name, value)| {
        let bare = name.trim().trim_start_matches("export ");
        bare.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && !value.starts_with('=')
            && (!value.is_empty() || name.to_uppercase() == *name)
    });
    let value = assigned.map_or(line, |(_, value)| value.trim());
    let quoted = value.strip_prefix(['"', '\'']).and_then(|rest| rest.split(&value[..1]).next());
    Some(quoted.or(value.split(" #").next())?.trim().to_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_file_of_secrets_reads_bare_or_as_dotenv() {
        for (line, value) in [
            ("plain-value\r", Some("plain-value")),
            ("export KEY = 'a # b' # note", Some("a # b")),
            ("KEY=abc=def # note", Some("abc=def")),
            ("c2VjcmV0cw==", Some("c2VjcmV0cw==")),
            ("c2VjcmV0c3M=", Some("c2VjcmV0c3M=")),
            ("UNSET_NAME=", Some("")),
            ("# KEY=old", None),
        ] {
            assert_eq!(super::value_in_line(line).as_deref(), value);
        }
    }
}
