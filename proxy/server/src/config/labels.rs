//! Masks and shortens the names that callers choose, before they are logged.

use outwarden_rules::file::DEFAULT_AGENT;
use outwarden_rules::tool::allow_line_in;
use outwarden_rules::{Channel, Chat, Credential, Message, Policy, ToolCall, Verdict};
use serde_json::Value;

use super::Config;

impl Config {
    pub(crate) fn label(&self, agent: &str, name: &str, credentials: &[Credential]) -> String {
        shortened(self.book().mask(name, credentials, self.policy(agent)))
    }

    /// Where a chat is a person's phone number, only its end is kept.
    pub(crate) fn chat_label(&self, agent: &str, message: &Message) -> String {
        let whole = &message.chat.label;
        match whole.char_indices().nth_back(3) {
            Some((start, _)) if message.channel.quirks().chats_are_phone_numbers => {
                format!("…{}", &whole[start..])
            }
            _ => self.label(agent, whole, &message.credentials),
        }
    }

    /// How a chat is named in a message to the operator.
    pub(crate) fn chat_name(&self, channel: Channel, chat: &Chat) -> String {
        match self.rules.room_at(channel, chat) {
            Some(room) => format!("room {}", room.name),
            None if chat.private => format!("a private {} chat", channel.name()),
            None => format!("{} {}", channel.name(), self.label(DEFAULT_AGENT, &chat.label, &[])),
        }
    }

    /// Also masks each label alone, since a number before a dot is otherwise taken for a file name.
    pub(crate) fn host_label(&self, agent: &str, host: &str) -> String {
        let mask = |name: &str| self.book().mask(name, &[], self.policy(agent));
        shortened(mask(host).split('.').map(mask).collect::<Vec<_>>().join("."))
    }

    /// Whether a name holds a token or personal data, and so must not be kept.
    pub(crate) fn is_sensitive(&self, agent: &str, name: &str) -> bool {
        self.book().mask(name, &[], self.policy(agent)) != name
    }

    /// Whether the line that would allow a call can be shown. A model chose the name in it.
    pub(crate) fn may_show_line(&self, agent: &str, call: &ToolCall, line: &str) -> bool {
        !self.is_sensitive(agent, &call.name) && !self.is_sensitive(agent, line)
    }

    /// Takes the sentence with such a line out of each reason, where it cannot be shown.
    pub(crate) fn hide_lines(&self, agent: &str, call: &ToolCall, verdict: &mut Verdict) {
        for reason in verdict.findings.iter_mut().map(|finding| &mut finding.reason) {
            if let Some(line) = allow_line_in(reason)
                && !self.may_show_line(agent, call, line)
            {
                let before = &reason[..reason.len() - line.len()];
                reason.truncate(before.rfind(". ").map_or(0, |stop| stop + 1));
            }
        }
    }

    /// Masks each string first, since in JSON text an escape such as `\n` can hide a value.
    pub(crate) fn masked_json(&self, mut json: Value, policy: &Policy) -> String {
        let mut open = vec![&mut json];
        while let Some(value) = open.pop() {
            match value {
                Value::String(text) => *text = self.masked(text, policy),
                Value::Array(items) => open.extend(items),
                Value::Object(fields) => open.extend(fields.values_mut()),
                _ => {}
            }
        }
        self.masked(&json.to_string(), policy)
    }
}

fn shortened(mut label: String) -> String {
    label.truncate(label.floor_char_boundary(64));
    label
}
