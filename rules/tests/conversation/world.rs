//! A chat, its agents and a clock.

use std::borrow::Cow;
use std::collections::HashMap;
use std::time::Duration;

use outwarden_rules::conversation::*;
use outwarden_rules::ledger::{Entry, Key, Keyer, transact};
use outwarden_rules::pii::Secrets;
use outwarden_rules::*;

/// The rule file's table for the chat that these tests use.
pub(crate) const ROOM: &str = "[room.ops]\nchannel = 'telegram'\nchat = -1\n";

pub(crate) struct World {
    rules: RuleFile,
    secrets: Secrets,
    keyer: Keyer,
    pub(crate) scopes: HashMap<Key, HashMap<Key, Entry>>,
    pub(crate) now: Time,
    /// How many seconds the channel's clock is behind ours.
    pub(crate) lead: i64,
    pub(crate) requests: u64,
    pub(crate) hears: bool,
    /// How the channel answers the next send that reaches it. `None` leaves it in flight.
    next: Option<Option<Outcome>>,
}

impl World {
    pub(crate) fn new(rules: &str) -> Self {
        let (rules, keyer, now) =
            (RuleFile::parse(rules).unwrap(), Keyer::new([7; 32]), Time(1 << 40));
        Self {
            rules,
            secrets: Secrets::default(),
            keyer,
            scopes: HashMap::new(),
            now,
            lead: 0,
            requests: 0,
            hears: false,
            next: None,
        }
    }

    pub(crate) fn after(&mut self, seconds: u64) -> &mut Self {
        self.now = self.now + Duration::from_secs(seconds);
        self
    }

    fn channel_time(&self) -> Time {
        Time(self.now.0.strict_add_signed(-1000 * self.lead))
    }

    pub(crate) fn ending(&mut self, outcome: Option<Outcome>) -> &mut Self {
        self.next = Some(outcome);
        self
    }

    pub(crate) fn send(&mut self, agent: &'static str, text: &str) -> String {
        self.post(agent, &message(text))
    }

    pub(crate) fn reply(&mut self, agent: &'static str, text: &str, to: &str) -> String {
        self.post(agent, &Message { reply_to: Some(to.into()), ..message(text) })
    }

    /// "sent", "wait", "hold SECONDS", or the action and the rule of the finding.
    pub(crate) fn post(&mut self, agent: &'static str, message: &Message) -> String {
        self.requests += 1;
        self.ask_again(self.requests, agent, message)
    }

    /// Goes on with a request that had to wait. Its number is also its message's id.
    pub(crate) fn ask_again(
        &mut self,
        request: u64,
        agent: &'static str,
        message: &Message,
    ) -> String {
        let book = Rulebook { rules: &self.rules, secrets: &self.secrets };
        let (upstream, chat) = ("telegram".into(), "-1".into());
        let sender = Sender {
            id: request,
            note: SendInfo { agent: agent.into(), upstream, channel: Channel::Telegram, chat },
            book,
            timeout: Duration::from_secs(60),
            sees_inbound: self.hears,
            last_unknown_change: None,
            is_waiting: true,
            stand_ins: [format!("stand-in {request}"), String::new()],
            rewrites: Some(Rewrites { as_send: true, as_edit: true }),
        };
        let policy = self.rules.chat_policy(agent, message.channel, Some(&message.chat));
        let (chat, operator) = (&message.chat, &self.rules.operator);
        let context = checks::Context { chat, secrets: &self.secrets, operator, earlier: "" };
        let notice = checks::judge_message(message, policy, context).1.notice;
        let intent = Intent::new(message, Cow::Borrowed(chat), policy, &self.keyer, sender)
            .repaired(&checks::Repair { notice, ..checks::Repair::none(message) });
        let records = self.scopes.entry(intent.scope()).or_default();
        let decision = match transact(records, self.now, |ledger| intent.reserve(ledger, true)) {
            Step::Decided(decision) => decision,
            Step::Hold(pause) => return format!("hold {}", pause.as_secs()),
            _ => return "wait".into(),
        };
        let author = Some(User::bot(format!("id-{agent}"), Some(format!("the_{agent}_account"))));
        let receipt = Receipt { author, ..Receipt::of(Some(request.to_string())) };
        if let (Disposition::Forward(plan), Some(outcome)) =
            (decision.disposition, self.next.take().unwrap_or(Some(Outcome::Delivered(receipt))))
        {
            transact(records, self.now, |ledger| intent.settle(&plan, &outcome, ledger));
        }
        decision
            .findings
            .first()
            .map_or("sent".into(), |found| format!("{} {}", found.action.name(), found.rule))
    }

    pub(crate) fn hear_since(&mut self, inbound: &Inbound, since: Time) -> InboundKind {
        self.hand_since("a", inbound, since)
    }

    pub(crate) fn hand(&mut self, agent: &str, inbound: &Inbound) -> InboundKind {
        self.hand_since(agent, inbound, self.now)
    }

    pub(crate) fn hand_since(
        &mut self,
        agent: &str,
        inbound: &Inbound,
        since: Time,
    ) -> InboundKind {
        let book = Rulebook { rules: &self.rules, secrets: &self.secrets };
        let policy = self.rules.chat_policy(agent, inbound.channel, Some(&inbound.chat));
        let inbound =
            &Inbound { handed: inbound.handed.map(|_| self.channel_time()), ..inbound.clone() };
        let hearing =
            Observation::new(inbound, Recipient { agent, policy, book, since }, &self.keyer);
        transact(self.scopes.entry(hearing.scope()).or_default(), self.now, |ledger| {
            hearing.obey(ledger);
            hearing.observe(ledger)
        })
    }

    /// A new message from user 7001, handed to `agents`. Returns its id.
    pub(crate) fn person(&mut self, agents: &[&str], text: &str) -> String {
        self.requests += 1;
        let inbound = self.says(&self.requests.to_string(), text);
        agents.iter().for_each(|agent| drop(self.hand(agent, &inbound)));
        inbound.id
    }

    /// A new message from a bot that is not ours. Returns its id.
    pub(crate) fn bot(&mut self, author: &str, text: &str) -> String {
        self.requests += 1;
        let said = self.says(&self.requests.to_string(), text);
        let inbound = Inbound { by_person: false, author: author.into(), ..said };
        ["a", "b"].iter().for_each(|agent| drop(self.hand(agent, &inbound)));
        inbound.id
    }

    pub(crate) fn restart(&mut self) {
        for records in self.scopes.values_mut() {
            let unsettled =
                records.iter().filter(|(key, entry)| is_unsettled(**key, entry.borrowed()));
            for key in unsettled.map(|(key, _)| *key).collect::<Vec<_>>() {
                transact(records, self.now, |ledger| recover(key, ledger));
            }
        }
    }

    /// The id of the last message.
    pub(crate) fn last(&self) -> String {
        self.requests.to_string()
    }

    pub(crate) fn history(&mut self, agent: &str) -> Option<History> {
        let book = Rulebook { rules: &self.rules, secrets: &self.secrets };
        let (room, chat) = (self.rules.room("ops").unwrap(), Chat::shared("-1"));
        let reader = HistoryReader::new(agent, (room, &chat), book, &self.keyer);
        transact(self.scopes.entry(reader.scope()).or_default(), self.now, |it| reader.read(it))
    }

    pub(crate) fn hear(&mut self, inbound: &Inbound) -> InboundKind {
        self.hear_since(inbound, self.now)
    }

    pub(crate) fn says(&self, id: &str, text: &str) -> Inbound {
        Inbound {
            channel: Channel::Telegram,
            chat: Chat::shared("-1"),
            account: "bot".into(),
            thread: None,
            loose_thread: None,
            id: id.into(),
            id_is_local: false,
            author: "7001".into(),
            by_person: true,
            written: Some(self.channel_time()),
            handed: Some(self.channel_time()),
            text: Text::new("text", Role::Body, text, Markup::Plain),
            reported: false,
            addressing: Addressing::default(),
            press: None,
        }
    }
}

pub(crate) fn message(text: &str) -> Message {
    let texts = vec![Text::new("text", Role::Body, text, Markup::Plain)];
    Message {
        texts,
        account: "bot".into(),
        ..Message::new(Channel::Telegram, Act::Send, Chat::shared("-1"))
    }
}
