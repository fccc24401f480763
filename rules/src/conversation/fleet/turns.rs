//! `turn`: one agent answers a person, and the others hold back.

use std::time::Duration;

use super::log::{Line, Log, Prompt, Speech, Waiter};
use super::outbound::Speaker;
use super::{AGENTS, Delay, include};
use crate::{Action, Finding, RuleId};

impl Speaker<'_> {
    /// A send that has to wait is given a place in the queue.
    pub(super) fn turn(&self, log: &mut Log, may_wait: bool) -> Result<Option<Finding>, Delay> {
        let (policy, rule) = (self.context.policy, &self.context.policy.turn);
        let asked = self.question(log).filter(|_| rule.action != Action::Off);
        let Some((question, prompt)) = asked else { return Ok(None) };
        if self.is_addressed(log, question, prompt) {
            return Ok(None);
        }

        let answers = || answers_to(question, log);
        let has_turn = answers().any(|answer| answer.speaker == self.agent);
        if !has_turn && answers().any(|answer| answer.busy_until().is_none()) {
            let reason = "Another agent has already answered this person, so leave it to them.";
            return Ok(Some(rule.answer.finding(RuleId::Turn, rule.action, reason)));
        }
        let rank = rule.rank(&self.intent.sender.note.agent);
        let me = Waiter { owner: self.owner, agent: self.agent, rank };
        let position = prompt.waiting.iter().position(|waiter| waiter.owner == self.owner);
        if !policy.stops(rule.action) || has_turn && position.is_none() {
            return Ok(None);
        }

        let wait = if me.rank == 0 { Duration::ZERO } else { rule.wait };
        let opens = (question.at + wait).max(log.released);
        let is_ahead = |(index, other): (usize, &Waiter)| {
            let came_first = index < position.unwrap_or(usize::MAX);
            match has_turn {
                true => other.agent == self.agent && came_first,
                false => other.rank < me.rank || other.rank == me.rank && came_first,
            }
        };
        let delay = if self.now < opens && !has_turn {
            Delay::Hold(opens.since(self.now))
        } else if may_wait && answers().any(|answer| answer.busy_until().is_some()) {
            Delay::Wait
        } else if self.now < opens + GRACE && prompt.waiting.iter().enumerate().any(is_ahead) {
            Delay::Hold((opens + GRACE).since(self.now))
        } else {
            return Ok(None);
        };

        let serial = question.serial;
        if let Some(line) = log.lines.iter_mut().find(|line| line.serial == serial)
            && let Speech::Person(prompt) = &mut line.speech
            && prompt.waiting.len() < 2 * AGENTS
        {
            include(&mut prompt.waiting, me, usize::MAX);
        }
        Err(delay)
    }

    pub(super) fn leave_queue(&self, log: &mut Log) {
        for line in &mut log.lines {
            if let Speech::Person(prompt) = &mut line.speech {
                prompt.waiting.retain(|waiter| waiter.owner != self.owner);
            }
        }
    }

    /// The serials of the messages that this send answers. With no quote, that is all open ones.
    pub(super) fn answered(&self, log: &Log) -> Vec<u64> {
        let Some((question, _)) = self.question(log) else { return Vec::new() };
        let is_open = |line: &Line| {
            let is_mine = line.to.contains(&self.agent);
            answers_to(line, log).all(|answer| is_mine && answer.speaker != self.agent)
        };
        let earlier = self.recent_prompts(log).map(|(line, _)| line).filter(|line| {
            self.quoted(log).is_none() && line.serial < question.serial && is_open(line)
        });
        earlier.chain([question]).map(|line| line.serial).collect()
    }

    /// Whether the operator has lately addressed this agent.
    pub(super) fn is_addressed_by_operator(&self, log: &Log) -> bool {
        self.recent_prompts(log)
            .any(|(line, prompt)| prompt.by_operator && line.to.contains(&self.agent))
    }

    /// The person's message that this send answers, if it answers one.
    fn question<'a>(&self, log: &'a Log) -> Option<(&'a Line, &'a Prompt)> {
        if self.context.scope.chat.private {
            return None;
        }
        // An answer that is held stays with its question, whatever is said meanwhile.
        let is_queued = |prompt: &Prompt| prompt.waiting.iter().any(|it| it.owner == self.owner);
        let queued = log.lines.iter().find(|line| line.prompt().is_some_and(is_queued));
        match queued.or(self.quoted(log).filter(|line| line.speaker != self.agent)) {
            Some(line) => Some((line, line.prompt()?)),
            None => self.recent_prompts(log).next(),
        }
    }

    fn is_addressed(&self, log: &Log, question: &Line, prompt: &Prompt) -> bool {
        let calls = |line: &Line, prompt: &Prompt| {
            prompt.is_emergency
                || line.to.contains(&self.agent)
                || prompt.specialists.contains(&self.agent)
        };
        // A person often adds a second message before the first has been answered.
        let is_owed = |line| answers_to(line, log).all(|answer| answer.speaker != self.agent);
        calls(question, prompt)
            || self.recent_prompts(log).any(|(line, prompt)| calls(line, prompt) && is_owed(line))
    }

    fn recent_prompts<'a>(&self, log: &'a Log) -> impl Iterator<Item = (&'a Line, &'a Prompt)> {
        let (now, rule) = (self.now, &self.context.policy.turn);
        let window = rule.window.max(rule.wait);
        log.prompts(self.thread).filter(move |(line, _)| now < line.at + window)
    }
}

fn answers_to<'a>(question: &'a Line, log: &'a Log) -> impl Iterator<Item = &'a Line> {
    let answers =
        |line: &&Line| line.remark().is_some_and(|it| it.answers.contains(&question.serial));
    log.lines.iter().filter(answers)
}

/// How long a waiter of higher rank has to take its turn, in case its proxy has died.
const GRACE: Duration = Duration::from_secs(2);
