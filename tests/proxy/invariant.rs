//! A chat shows what it would have shown without Outwarden, minus repeated copies.
//!
//! Seeded runs of sends, edits, deletes, human turns and faults go through the real binary. After
//! each step the model chat is compared with what the agents believe that it shows.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::*;

/// `INVARIANT_SEEDS` sets more, for a longer search.
const SEEDS: u64 = 90;
const STEPS: usize = 40;
const TEXTS: [&str; 6] = ["red", "green", "blue", "white", "red green", "blue red"];

#[tokio::test]
async fn the_invariant_holds_with_errors() {
    run("error").await;
}

#[tokio::test]
async fn the_invariant_holds_with_quiet_answers() {
    run("quiet").await;
}

async fn run(answer: &str) {
    let (proxy, channels) =
        start(&format!("duplicate.answer = '{answer}'\nagent.default.reports_inbound = true"))
            .await;
    let seeds = std::env::var("INVARIANT_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let channel = ["telegram", "telegram", "discord", "slack"][seed as usize % 4];
        let chat = format!(
            "{}{}",
            if channel == "slack" {
                "C"
            } else if channel == "discord" {
                ""
            } else {
                "-100"
            },
            1000 + seed
        );
        let mut run = Run {
            proxy: &proxy,
            channels: &channels,
            quiet: answer == "quiet",
            channel,
            chat,
            rng: fastrand::Rng::with_seed(seed),
            believed: BTreeMap::new(),
            given: Vec::new(),
            unknown: BTreeSet::new(),
            turn: 0,
            story: vec![format!("seed {seed}")],
        };
        for _ in 0..STEPS {
            run.step().await;
            run.compare();
        }
    }
    let action = if answer == "quiet" { "\"drop\"" } else { "\"block\"" };
    assert!(proxy.metric(&["decisions_total", action]).await > SEEDS, "the runs made few copies");
}

struct Run<'a> {
    proxy: &'a Proxy,
    channels: &'a Channels,
    quiet: bool,
    channel: &'static str,
    chat: String,
    rng: fastrand::Rng,
    /// The chat as it would be without Outwarden: each id that an agent was given, and its text.
    believed: BTreeMap<String, &'static str>,
    /// Those ids in the order that they came, since stand-ins are random and a run must not be.
    given: Vec<String>,
    /// The words of requests whose outcome is unknown, which are the invariant's one exception.
    unknown: BTreeSet<&'static str>,
    turn: u64,
    story: Vec<String>,
}

impl Run<'_> {
    async fn step(&mut self) {
        let roll = self.rng.u8(..100);
        if roll < 10 && self.channel == "telegram" {
            let by_person = roll < 7;
            let id = self.channels.inbound(self.proxy, &self.chat, by_person, "And now?").await;
            self.turn = if by_person { id } else { self.turn };
            return self.story.push(format!("inbound, by a person: {by_person}"));
        }

        let fault = match self.rng.u8(..100) {
            0..10 => Some(Fault::Reject([400, 429, 503][self.rng.usize(..3)])),
            10 => Some(Fault::DropBeforeAccept),
            11 => Some(Fault::DropAfterAccept),
            _ => None,
        };
        let (agent, text) = (["a", "b"][self.rng.usize(..2)], TEXTS[self.rng.usize(..TEXTS.len())]);
        self.given.retain(|id| self.believed.contains_key(id));
        let target = self.rng.choice(&self.given).cloned().filter(|_| roll >= 55);
        let text = Some(text).filter(|_| target.is_none() || roll < 78);
        let request = match &target {
            Some(id) => change(agent, self.channel, &self.chat, id, text),
            None => send(agent, self.channel, &self.chat, text.unwrap()),
        };

        let before = self.channels.chat(&self.chat);
        fault.iter().for_each(|fault| self.channels.next(fault.clone()));
        let reply = self.proxy.call(request).await;
        let fault = fault.filter(|_| !self.channels.clear_faults());
        self.story.push(format!(
            "{agent}: {target:?} to {text:?}, {fault:?}: {} {:?} {}",
            reply.status,
            reply.rule(),
            reply.text()
        ));

        let old = target.as_ref().map(|id| self.believed[id]);
        let accepted = reply.status.is_success() && !reply.text().contains("\"ok\":false");
        // A fault that met a clean-up, or one delete of several, leaves words behind but loses none.
        if matches!(fault, Some(Fault::DropBeforeAccept | Fault::DropAfterAccept))
            || fault.is_some() && (accepted || old.is_some_and(|old| old.contains(' ')))
        {
            self.unknown.extend(old.into_iter().chain(text).flat_map(str::split_whitespace));
            target.inspect(|id| _ = self.believed.remove(id));
            return;
        }
        let is_certain = |text: &str| text.split(' ').all(|word| !self.unknown.contains(word));
        let must_succeed = fault.is_none()
            && (self.quiet || target.is_some())
            && old.into_iter().chain(text).all(is_certain);
        assert!(accepted || !must_succeed, "refused\n{}", self.story.join("\n"));

        // A send is dropped exactly when the chat has come to show its text since a person spoke.
        if let (None, None, Some(text)) = (&target, &fault, text.filter(|text| is_certain(text))) {
            let is_copy = before.iter().any(|shown| shown.text == text && shown.turn >= self.turn);
            let arrived = self.channels.chat(&self.chat).len() > before.len();
            let may_join = text.contains(' ') && !is_copy;
            assert!(arrived != is_copy || may_join, "copy: {is_copy}\n{}", self.story.join("\n"));
        }
        match (accepted, target, text) {
            (false, ..) => {}
            (true, Some(id), Some(text)) => _ = self.believed.insert(id, text),
            (true, Some(id), None) => _ = self.believed.remove(&id),
            (true, None, text) => {
                self.given.push(reply.message_id());
                assert!(self.believed.insert(reply.message_id(), text.unwrap()).is_none());
            }
        }
    }

    fn compare(&self) {
        let shown = self.channels.chat(&self.chat);
        for word in TEXTS.iter().filter(|word| !word.contains(' ') && !self.unknown.contains(*word))
        {
            let shown = shown.iter().filter(|shown| shown.text.contains(word)).count();
            let believed = self.believed.values().filter(|text| text.contains(word)).count();
            let holds = (shown > 0) == (believed > 0) && shown <= believed;
            assert!(holds, "{word}: shown {shown} times for {believed}\n{}", self.story.join("\n"));
        }
    }
}
