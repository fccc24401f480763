//! Applies an inbound message to the chat's log, roster and chatter count.

use super::chatter::{Chatter, Overheard};
use super::history::{AuthorKind, Said};
use super::log::{Line, Log, Prompt, Remark, Speech};
use super::markers::{Marker, Utterance};
use super::roster::Roster;
use super::words::{Words, mentions};
use super::{AGENTS, ChatContext, include};
use crate::conversation::handle::Posted;
use crate::conversation::scope::Digest;
use crate::conversation::{InboundKind, Observation};
use crate::ledger::Ledger;
use crate::{Markup, Role, Text, User};

impl Observation<'_> {
    /// In a room, a message from an agent's account is a bot's, even if the channel says otherwise.
    pub(in crate::conversation) fn is_by_person(&self, ledger: &Ledger<'_>) -> bool {
        let context = self.context();
        let is_agents = || context.owner_of(&self.inbound.author, &Roster::read(ledger)).is_some();
        self.inbound.by_person && (context.room.is_none() || self.is_operators() || !is_agents())
    }

    pub(in crate::conversation) fn update_fleet_state(
        &self,
        kind: &InboundKind,
        ledger: &mut Ledger<'_>,
    ) {
        let (inbound, context) = (self.inbound, self.context());
        let by_person = self.is_by_person(ledger);
        if *kind == InboundKind::Person {
            Chatter::person_spoke(ledger);
        }
        if *kind != InboundKind::Bot && !context.is_logged() {
            return;
        } else if inbound.press.is_some() {
            return self.let_recipient_answer(kind, ledger);
        }

        if let Some(id) = inbound.addressing.listener_id.clone().filter(|_| context.is_logged()) {
            context.register(&User::bot(id, None), Some(context.agent(self.agent)), ledger);
        }
        if *kind == InboundKind::Bot && !inbound.author.is_empty() && !inbound.reported {
            let author = User::bot(inbound.author.clone(), inbound.addressing.author_name.clone());
            context.register(&author, None, ledger);
        }
        let roster = Roster::read(ledger);
        let agent = context.owner_of(&inbound.author, &roster).filter(|_| !by_person);
        let speaker = agent.unwrap_or_else(|| context.handle(&inbound.author));
        let mut to = self.addressees(&context, &roster);
        to.retain(|bot| *bot != speaker);

        // Our own sends were counted as they went out.
        let is_ours = agent.is_some() && inbound.id_is_local
            || ledger.get::<Posted>(self.scope.of_message(&inbound.id)).is_some();
        if *kind == InboundKind::Bot && !is_ours {
            let id = self.scope.message_id(&inbound.id);
            let message = Overheard { identity: self.identity(), id, speaker };
            context.note_other_bot(message, self.thread, &to, ledger);
        }
        if context.is_logged() {
            // With no author to go by, a person who repeats a bot cannot be told from an echo.
            let is_echo = matches!(kind, InboundKind::Echo(_)) && inbound.author.is_empty();
            let author = Author { speaker, by_person: by_person && !is_echo, agent };
            self.log(&context, author, to, ledger);
        }
    }

    pub(super) fn context(&self) -> ChatContext<'_> {
        ChatContext::new(&self.scope, self.policy, self.book)
    }

    pub fn is_operators(&self) -> bool {
        let inbound = self.inbound;
        inbound.by_person
            && !inbound.reported
            && inbound.press.is_none()
            && self.book.rules.operator.is(inbound.channel, &inbound.author)
    }

    /// A button press lets the agent that receives it answer out of turn. It is not logged: other
    /// agents never receive it, so `stale_reply` would hold them back.
    fn let_recipient_answer(&self, kind: &InboundKind, ledger: &mut Ledger<'_>) {
        let (context, mut log) = (self.context(), Log::read(ledger));
        let is_question = |line: &&mut Line| line.is_in(self.thread) && line.prompt().is_some();
        if *kind == InboundKind::Person
            && let Some(line) = log.lines.iter_mut().rfind(is_question)
            && let Speech::Person(prompt) = &mut line.speech
        {
            include(&mut prompt.specialists, context.agent(self.agent), AGENTS);
            context.write(log, ledger);
        }
    }

    fn log(
        &self,
        context: &ChatContext<'_>,
        author: Author,
        mut to: Vec<Digest>,
        ledger: &mut Ledger<'_>,
    ) {
        let (inbound, scope, now) = (self.inbound, &self.scope, ledger.now());
        let (recipient, mut log) = (context.agent(self.agent), Log::read(ledger));
        let id = Some(&inbound.id).filter(|id| !id.is_empty()).map(|id| scope.message_id(id));
        if let Some(line) = log.lines.iter_mut().rfind(|line| self.is_line(line, id, &author)) {
            id.into_iter().for_each(|id| include(&mut line.ids, id, AGENTS));
            include(&mut line.handed, recipient, AGENTS);
            // We may only now have learnt this agent's id, and so that it is addressed.
            to.into_iter().for_each(|bot| include(&mut line.to, bot, AGENTS));
            if let Speech::Person(prompt) = &mut line.speech {
                prompt.by_operator |= self.is_operators();
            }
            return context.write(log, ledger);
        }

        let quoted =
            inbound.addressing.reply_to.as_ref().and_then(|id| log.with_id(scope.message_id(id)));
        if let Some(bot) = quoted.filter(|line| line.remark().is_some()) {
            include(&mut to, bot.speaker, AGENTS);
        }
        let speech = if author.by_person {
            Speech::Person(self.prompt(context, &mut to))
        } else {
            let (speaker, marker) = (author.speaker, Marker::of(&inbound.text));
            let said = Utterance { speaker, marker, quoted, thread: self.thread, to: &to };
            let exchange = context.exchange(&said, &log, now);
            Speech::Bot(Remark { marker, exchange, ..Remark::default() })
        };
        let other_threads = id.map(|_| &inbound.id).into_iter().chain(&inbound.loose_thread);
        let line = Line {
            serial: log.next,
            at: now,
            written: inbound.written,
            ids: Vec::from_iter(id),
            thread: self.thread,
            other_threads: other_threads.map(|thread| scope.thread(Some(thread))).collect(),
            words: self.fingerprint.words_digest,
            speaker: author.speaker,
            to,
            handed: vec![recipient],
            speech,
        };
        let name = inbound.addressing.author_name.as_ref().unwrap_or(&inbound.author);
        let said = || Said {
            time: self.written(now),
            voice: if author.by_person { AuthorKind::Human } else { AuthorKind::Bot },
            author: context.masked(&Text::new("author", Role::Body, name, Markup::Plain), &[]),
            id: id.map(|_| inbound.id.clone()),
            thread: inbound.thread.clone(),
            text: context.masked(&inbound.text, &[]),
        };
        context.keep(&line, said, ledger);
        self.insert(line, &mut log);
        context.write(log, ledger);
    }

    /// Inserts a line by when it was written, since an agent may receive it much later.
    fn insert(&self, line: Line, log: &mut Log) {
        let is_later = |other: &&Line| match (line.written, other.written) {
            (Some(written), Some(other)) => other > written,
            // An agent's send is timed by our clock, and Telegram's dates are whole seconds.
            (Some(_), None) => other.at.since(self.written(line.at)).as_secs() >= 2,
            (None, _) => false,
        };
        let later = log.lines.iter().rev().take_while(is_later).count();
        log.next += 1;
        log.lines.insert(log.lines.len() - later, line);
    }

    /// Whether `line` is this message, as logged for another recipient or for its sender.
    fn is_line(&self, line: &Line, id: Option<Digest>, author: &Author) -> bool {
        let (inbound, same_words) = (self.inbound, line.words == self.fingerprint.words_digest);
        if id.is_some_and(|id| line.ids.contains(&id)) {
            return true;
        } else if line.owner().is_none() {
            let same_origin = (line.speaker, line.written) == (author.speaker, inbound.written);
            return inbound.id_is_local && same_origin && same_words;
        }
        // An echo can arrive before its receipt, and the parts of a split have different text.
        let is_senders = author.agent == Some(line.speaker);
        let lacks_id = line.ids.is_empty() || inbound.id_is_local || id.is_none();
        !author.by_person && (lacks_id && same_words || is_senders && line.busy_until().is_some())
    }

    fn prompt(&self, context: &ChatContext<'_>, to: &mut Vec<Digest>) -> Prompt {
        let (words, mut specialists) = (Words::of(self.inbound.text.rendered().text()), Vec::new());
        let holds_any = |phrases: &[String]| phrases.iter().any(|phrase| words.contain(phrase));
        for name in context.named_agents() {
            let agent = self.book.rules.agent(name);
            if words.start_with_name(name) || holds_any(&agent.handles) {
                include(to, context.agent(name), AGENTS);
            }
            if holds_any(&agent.specialties) {
                include(&mut specialists, context.agent(name), AGENTS);
            }
        }
        Prompt {
            by_operator: self.is_operators(),
            is_emergency: holds_any(&self.policy.turn.emergency),
            specialists,
            waiting: Vec::new(),
        }
    }

    /// The bots that it replies to or mentions.
    fn addressees(&self, context: &ChatContext<'_>, roster: &Roster) -> Vec<Digest> {
        let mut bots = Vec::new();
        for user in self.inbound.addressing.addressees.iter().take(AGENTS) {
            // Match by display name only for bots, since a person can choose any name.
            let name = user.name.as_deref().filter(|_| user.is_bot);
            let agents = name.map(|name| context.agents_called(name, roster)).unwrap_or_default();
            match context.owner_of(&user.id, roster).is_none() && !agents.is_empty() {
                true => bots.extend(agents),
                false => bots.extend(context.bots_called(&user.id, user.is_bot, roster)),
            }
        }
        let names = mentions(&self.inbound.text);
        bots.extend(names.into_iter().flat_map(|name| context.bots_called(name, false, roster)));
        bots.truncate(AGENTS);
        bots
    }

    fn identity(&self) -> Digest {
        let (inbound, keyer) = (self.inbound, self.scope.keyer);
        if !inbound.id_is_local {
            return Digest::of_id(keyer, Some(&*inbound.id).filter(|id| !id.is_empty()));
        }
        let written = inbound.written.unwrap_or_default().0.to_le_bytes();
        Digest::of(keyer, [inbound.author.as_bytes(), &written]).and(self.fingerprint.words_digest)
    }
}

struct Author {
    speaker: Digest,
    by_person: bool,
    /// Set if the account belongs to one of our agents.
    agent: Option<Digest>,
}
