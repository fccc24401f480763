//! The message rules for a tool that sends a message, and `pii.secret` for one that uses the
//! network.
//!
//! A call's arguments cannot be rewritten at every door. So where a message would be repaired, its
//! call is refused, and the model is told what to leave out.

use std::borrow::Cow;
use std::cell::LazyCell;

use serde_json::Value;

use super::pii::rule_for;
use super::{destination, internal};
use crate::pii::{Kind, Scanner, Secrets, Sort, named_values};
use crate::policy::Pii;
use crate::tool::catalogue::{Category, letters};
use crate::tool::{Request, Sending, Tool, text};
use crate::{
    Action, Channel, Chat, Markup, Policy, Role, RuleId, Text, ToolResult, Verdict, detect,
};

/// A call whose arguments leave the agent.
pub struct Outflow<'a> {
    tool: &'a Tool<'a>,
    /// `None` where it is not known, or is none that has rules of its own.
    pub channel: Option<Channel>,
    /// Its recipients.
    pub chats: Vec<Chat>,
}

/// The values that are known to be secret, and those that only look it.
#[derive(Clone, Copy)]
pub struct KnownValues<'a> {
    pub secrets: &'a Secrets,
    /// The agent's own.
    pub placeholders: &'a [String],
}

impl<'a> Outflow<'a> {
    /// Those of a call and of the calls inside it. `home` is the channel of its session.
    pub fn all(tool: &'a Tool<'a>, home: Option<&str>) -> Vec<Self> {
        let of = |tool: &'a Tool<'a>| match &tool.sends {
            Some(sending) => Some(Self::of_message(tool, sending, home)),
            None => tool.request().map(|_| Self { tool, channel: None, chats: Vec::new() }),
        };
        [tool].into_iter().chain(&tool.inner).filter_map(of).collect()
    }

    fn of_message(tool: &'a Tool<'a>, sending: &Sending, home: Option<&str>) -> Self {
        let targets: Vec<String> = match serde_json::from_str(&sending.target) {
            Ok(Value::Array(list)) if !list.is_empty() => {
                list.iter().map(|it| text(it).into()).collect()
            }
            _ => vec![sending.target.clone()],
        };
        // A runtime writes a chat as `slack:channel:C1`, or with either part left out.
        let places = targets.iter().map(|target| {
            let (mut channel, mut chat) = (sending.channel.as_deref(), target.trim());
            let is_word =
                |(word, _): &(&str, &str)| word.bytes().all(|it| it.is_ascii_alphabetic());
            while let Some((prefix, rest)) = chat.split_once(':').filter(is_word) {
                let is_kind = ["channel", "chat", "group", "user"].contains(&prefix);
                (channel, chat) = (if is_kind { channel } else { Some(prefix) }, rest);
            }
            let channel = channel.or(home.filter(|_| sending.is_relayed));
            (channel.and_then(|name| name.parse::<Channel>().ok()), Chat::shared(chat))
        });
        let (channels, chats): (Vec<_>, _) = places.unzip();
        let channel = channels[0].filter(|_| channels.iter().all(|it| *it == channels[0]));
        Self { tool, channel, chats }
    }

    /// The channel on which the runtime itself will send this message.
    pub fn relayed_on(&self) -> Option<Channel> {
        self.channel.filter(|_| self.tool.sends.as_ref().is_some_and(|it| it.is_relayed))
    }

    /// A message that `is_judged_again` on its way to its channel is repaired, reviewed and
    /// recorded there. Here it is only refused for what the model can leave out.
    pub fn judge(&self, policy: &Policy, known: KnownValues<'_>, is_judged_again: bool) -> Verdict {
        let mut verdict = Verdict::new(policy.mode);
        self.find_values(&policy.pii, known, &mut verdict);
        if is_judged_again {
            verdict.findings.retain(|finding| finding.action == Action::Block);
        } else if let Some(sending) = self.tool.sends.as_ref().filter(|it| !it.to_session) {
            for chat in &self.chats {
                destination::check_tool(self.channel, chat, &policy.destination, &mut verdict);
            }
            internal::check_tool(&prose(&sending.text), &policy.internal, &mut verdict);
            verdict.add(RuleId::Review, policy.review.action, super::REVIEWED);
        }
        for finding in &mut verdict.findings {
            if matches!(finding.action, Action::Redact | Action::Strip) {
                finding.action = Action::Block;
            }
        }
        detect::grade_outbound(&mut verdict);
        verdict
    }

    fn find_values(&self, rules: &Pii, known: KnownValues<'_>, verdict: &mut Verdict) {
        let is_message = self.tool.sends.is_some();
        let request = self.tool.request().filter(|_| !is_message);
        let is_local = request.is_some() && self.tool.stays_local();
        Field::default().each_string(
            &self.tool.input,
            &mut |Field { name, is_address, .. }, value| {
                let is_address =
                    is_address || self.chats.first().is_some_and(|it| it.label == value);
                let wanted = |kind| {
                    (is_message || kind == Kind::Secret)
                        && !(is_address && matches!(kind, Kind::Email | Kind::Phone))
                        && rule_for(kind, rules).1 != Action::Off
                };
                let value = known.without_placeholders(value);
                // Some values are known only by their label, and markup can cut others in two.
                let labelled =
                    (value.len() <= LONGEST_LABELLED).then(|| format!("{name}: {value}"));
                let shown = (is_message && value.len() <= LONGEST_PROSE).then(|| prose(&value));
                let shown = shown.as_ref().map(|it| it.rendered().text()).filter(|it| *it != value);
                for text in [Some(&*value), labelled.as_deref(), shown].into_iter().flatten() {
                    let scanner = known.scanner(&wanted, rules);
                    let named = LazyCell::new(|| named_values(text));
                    for hit in scanner.scan(text) {
                        let usual = self.usual_named_values(Some(text) == labelled.as_deref());
                        let (rule, action, noun) = rule_for(hit.kind, rules);
                        let at = named.binary_search_by_key(&hit.range.start, |(start, _)| *start);
                        let found = &text[hit.range];
                        let is_usual = at.is_ok_and(|at| Some(named[at].1) <= usual)
                            && scanner.scan(found).is_empty();
                        // For a local server, it is a session with the app that is being built.
                        if is_local && (is_usual || found.starts_with("eyJ")) {
                            continue;
                        }
                        let (action, reason) = match request {
                            _ if is_usual => (action.min(Action::Flag), MAY_LEAVE.to_owned()),
                            None => (action, without("message", noun)),
                            Some(Request::Tool) => (action, without("request", noun)),
                            Some(Request::Command) if !is_local && known.secrets.are_in(found) => {
                                (action, without("request", noun))
                            }
                            // It may be a login to the key's own service, or go nowhere.
                            Some(_) => (action.min(Action::Flag), MAY_LEAVE.to_owned()),
                        };
                        verdict.add(rule, action, reason);
                    }
                }
            },
        );
    }

    /// The gravest sort of value that ordinary work puts in this call, if only its name makes it
    /// a secret. An argument of that name is the tool's own login.
    fn usual_named_values(&self, is_argument: bool) -> Option<Sort> {
        let only_publishes = self.tool.request() == Some(Request::Tool)
            && !self.tool.categories.contains(&Category::Network);
        match &self.tool.sends {
            _ if is_argument => Some(Sort::Login),
            Some(sending) => sending.to_session.then_some(Sort::Login),
            None => Some(if only_publishes { Sort::MadeUp } else { Sort::Login }),
        }
    }
}

impl<'a> KnownValues<'a> {
    /// The secrets in a tool's result.
    pub fn secrets_in(self, result: &ToolResult, rules: &'a Pii) -> Vec<String> {
        let text = self.without_placeholders(&result.content);
        let wanted = |kind| kind == Kind::Secret && rules.secret.action != Action::Off;
        let hits = self.scanner(&wanted, rules).scan(&text);
        hits.into_iter().take(MOST_SECRETS).map(|hit| text[hit.range].to_owned()).collect()
    }

    fn scanner<'s>(self, wanted: &'s dyn Fn(Kind) -> bool, rules: &'s Pii) -> Scanner<'s>
    where
        'a: 's,
    {
        let (patterns, allow) = (&rules.custom.patterns, &rules.allow);
        Scanner { wanted, secrets: self.secrets, credentials: &[], patterns, allow }
    }

    fn without_placeholders<'t>(self, text: &'t str) -> Cow<'t, str> {
        let present = self.placeholders.iter().filter(|it| text.contains(*it));
        present.fold(text.into(), |text: Cow<'t, str>, it| text.replace(it, "REDACTED").into())
    }
}

/// Where a value stands in a call's arguments.
#[derive(Clone, Copy, Default)]
struct Field<'a> {
    name: &'a str,
    /// It says where the message goes.
    is_address: bool,
    /// How many strings of JSON it is inside.
    depth: usize,
}

impl Field<'_> {
    /// Visits every key, string and number. JSON inside a string is read too, since its escapes
    /// could hide a value.
    fn each_string(self, value: &Value, visit: &mut impl FnMut(Field<'_>, &str)) {
        match value {
            Value::Object(fields) => {
                for (key, value) in fields {
                    visit(Field { name: "", ..self }, key);
                    let name = &key[..key.floor_char_boundary(LONGEST_NAME)];
                    let is_address = self.is_address || ADDRESS_FIELDS.contains(&&*letters(name));
                    Field { name, is_address, ..self }.each_string(value, visit);
                }
            }
            Value::Array(items) => items.iter().for_each(|item| self.each_string(item, visit)),
            Value::Null | Value::Bool(_) => {}
            Value::Number(_) | Value::String(_) => {
                let text = text(value);
                visit(self, &text);
                if self.depth < DEEPEST_JSON
                    && text.starts_with(['{', '['])
                    && let Ok(inner) = serde_json::from_str(&text)
                {
                    Field { depth: self.depth + 1, ..self }.each_string(&inner, visit);
                }
            }
        }
    }
}

fn without(what: &str, noun: &str) -> String {
    format!("The {what} holds {noun}, so send it without that.")
}

/// Models write Markdown, whatever the channel.
fn prose(text: &str) -> Text {
    Text::new(
        "text",
        Role::Body,
        &text[..text.floor_char_boundary(LONGEST_PROSE)],
        Markup::Markdown,
    )
}

const MAY_LEAVE: &str = "The call holds a secret that it may send out, so check where it goes.";
/// An email address or a phone number in these is where the message goes, and no leak.
const ADDRESS_FIELDS: &[&str] = &[
    "to",
    "cc",
    "bcc",
    "from",
    "replyto",
    "sender",
    "recipient",
    "recipients",
    "torecipients",
    "ccrecipients",
    "target",
    "targets",
];
const DEEPEST_JSON: usize = 3;
const LONGEST_NAME: usize = 64;
const LONGEST_LABELLED: usize = 1 << 10;
/// Reading markup takes many times a text's size in memory.
const LONGEST_PROSE: usize = 64 << 10;
const MOST_SECRETS: usize = 64;
