//! The operator's chat, which alerts go to.

use std::path::Path;

use outwarden_rules::Credential;
use outwarden_rules::file::{Notify, NotifyChannel, Problem};
use outwarden_wire::notice;

use super::credentials::read_file;

pub(crate) struct Target {
    pub(crate) channel: NotifyChannel,
    pub(crate) chat: String,
    pub(crate) token: Credential,
}

impl Target {
    pub(crate) fn new(notify: &Notify, folder: &Path) -> Result<Self, Problem> {
        let at = |key| ["operator", "notify", key];
        if !notice::is_chat(notify.channel, &notify.chat) {
            return Err(Problem::error(&at("chat"), "this is no chat's id")
                .help("on Discord, give the channel's number"));
        }
        let (key, token) = match (&notify.token_env, &notify.token_file) {
            (Some(variable), None) => ("token_env", std::env::var(variable).unwrap_or_default()),
            (None, Some(path)) => ("token_file", read_file(folder, path, &at("token_file"))?),
            _ => {
                return Err(Problem::error(&["operator", "notify"], "alerts need one bot token")
                    .help("give either `token_env` or `token_file`"));
            }
        };
        // Warnings only, as `check` often runs without the service's variables.
        let unusable = |why| {
            Problem::warning(&at(key), format!("{why}, so no alert can be sent"))
                .help("put the bot's token there, with nothing before or after it")
        };
        match token.trim_start_matches('\u{feff}').trim() {
            "" => Err(unusable("this is empty or unset")),
            token if !notice::is_token(token) => Err(unusable("this holds no token")),
            token => Ok(Self {
                channel: notify.channel,
                chat: notify.chat.clone(),
                token: Credential(token.to_owned()),
            }),
        }
    }
}
