//! A chat shows what it would have shown without Outwarden, minus repeated copies.
//!
//! Seeded runs of sends, edits, deletes, streams, human turns and faults go through the real binary.
//! After each step the model chat is compared with what the agents believe that it shows.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::future::join_all;
use http::Request;

use crate::support::*;

/// `INVARIANT_SEEDS` sets more, for a longer search.
const SEEDS: u64 = 96;
/// Runs that go on at once, since much of one is spent waiting for a clean-up.
const LANES: u64 = 8;
const STEPS: usize = 40;
/// Each word has a number, so that no text supersedes another. Lines are sent as parts.
const TEXTS: [&str; 8] =
    ["red1", "green2", "blue3", "red1 green2", "blue3 red1", "red1 ▌", "blue3 ▌", SPLIT];
const SPLIT: &str = "top4\nmiddle5\nend6";
const WORDS: [&str; 6] = ["red1", "green2", "blue3", "top4", "middle5", "end6"];
const CHATS: [(&str, &str); 4] =
    [("telegram", "-100"), ("telegram", "-5"), ("discord", ""), ("slack", "C")];

#[tokio::test]
async fn the_invariant_holds_with_errors() {
    search("error", "block").await;
}

#[tokio::test]
async fn the_invariant_holds_with_quiet_answers() {
    search("quiet", "drop").await;
}

async fn search(answer: &str, action: &str) {
    let seeds = std::env::var("INVARIANT_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    let rules = format!(
        "duplicate.answer = '{answer}'\nlength = 'split'\nagent.default.reports_inbound = true"
    );
    let lane = async |first| {
        let (proxy, channels) = start(&rules).await;
        for seed in (first..seeds).step_by(LANES as usize) {
            let mut run = Run::new(&proxy, &channels, answer == "quiet", seed);
            for _ in 0..STEPS {
                run.step().await;
                run.compare().await;
            }
        }
        proxy.metric(&["decisions_total", &format!("\"{action}\"")]).await
    };
    let copies: u64 = join_all((0..LANES).map(&lane)).await.into_iter().sum();
    assert!(copies > seeds, "the runs made few copies");
}

struct Run<'a> {
    proxy: &'a Proxy,
    channels: &'a Channels,
    quiet: bool,
    channel: &'static str,
    chat: String,
    has_two_bots: bool,
    rng: fastrand::Rng,
    /// The chat as it would be without Outwarden, in order.
    believed: Vec<Believed>,
    /// The words of requests whose outcome is unknown, which are the invariant's one exception.
    unknown: BTreeSet<&'static str>,
    /// How many previews of each word were abandoned, and so can never be deleted.
    abandoned: BTreeMap<&'static str, usize>,
    /// A final text that the last step was told the chat shows.
    finished: Option<&'static str>,
    turn: u64,
    story: Vec<String>,
}

#[derive(Clone)]
struct Believed {
    agent: &'static str,
    id: String,
    text: &'static str,
}

impl<'a> Run<'a> {
    fn new(proxy: &'a Proxy, channels: &'a Channels, quiet: bool, seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (channel, prefix) = rng.choice(CHATS).unwrap();
        let has_two_bots = rng.u8(..3) > 0;
        Self {
            proxy,
            channels,
            quiet,
            channel,
            chat: format!("{prefix}{}", 1000 + seed),
            has_two_bots,
            rng,
            believed: Vec::new(),
            unknown: BTreeSet::new(),
            abandoned: BTreeMap::new(),
            finished: None,
            turn: 0,
            story: vec![format!("seed {seed}: {channel} {prefix}, two bots: {has_two_bots}")],
        }
    }

    async fn step(&mut self) {
        self.finished = None;
        let agent = self.rng.choice(["a", "b"]).unwrap();
        let text = self.rng.choice(TEXTS).unwrap();
        let target = self.rng.choice(0..self.believed.len());
        match (self.rng.u8(..100), target) {
            (0..8, _) if self.channel == "telegram" => self.hear().await,
            (8..12, _) => self.hold_stream(agent).await,
            (50..60, Some(target)) => self.edit_buttons(target).await,
            (60..78, Some(target)) if text != SPLIT => self.change(target, Some(text)).await,
            (60.., Some(target)) => self.change(target, None).await,
            // Slack takes more than a test should send.
            _ if (text, self.channel) == (SPLIT, "slack") => {}
            _ => self.send(agent, text).await,
        }
    }

    async fn hear(&mut self) {
        let by_person = self.rng.u8(..3) > 0;
        let id = self.channels.inbound(self.proxy, &self.chat, by_person, "And now?").await;
        self.turn = if by_person { id } else { self.turn };
        self.story.push(format!("inbound, by a person: {by_person}"));
    }

    async fn send(&mut self, agent: &'static str, text: &'static str) {
        let padding = " and so on".repeat(if self.channel == "discord" { 150 } else { 300 });
        let written = match text {
            SPLIT => Vec::from_iter(text.lines().map(|it| it.to_owned() + &padding)).join("\n\n"),
            _ => text.to_owned(),
        };
        let before = self.channels.chat(&self.chat);
        let request = send(agent, self.channel, &self.chat, &written);
        let (reply, is_smooth) = self.call(agent, format!("send {text:?}"), request).await;
        if !self.is_certain(&reply, [text]) {
            return;
        }
        let is_copy = reply.text().contains("already has the same message");
        self.check(is_accepted(&reply) || is_copy && !self.quiet, "it was refused");
        self.finished = Some(text).filter(|text| WORDS.contains(text));

        // A send is dropped exactly when the chat has come to show its text since a person spoke.
        if is_smooth && WORDS.contains(&text) && !self.abandoned.contains_key(text) {
            let shows =
                |text: &str| before.iter().any(|it| it.text == text && it.turn >= self.turn);
            let arrived = self.channels.chat(&self.chat).len() > before.len();
            let is_right = arrived != shows(text) || shows(&format!("{text} ▌"));
            self.check(is_right, if arrived { "a copy arrived" } else { "it was dropped" });
        }
        if is_accepted(&reply) {
            self.believed.push(Believed { agent, id: reply.message_id(), text });
        }
    }

    /// The caller gives up on a preview that is slow to go out, and sends its final text anew.
    async fn hold_stream(&mut self, agent: &'static str) {
        let (channels, word) = (self.channels, "green2");
        let preview = self.by(agent, send(agent, self.channel, &self.chat, "green2 ▌"));
        let count = async || {
            (channels.mock.received().len(), self.proxy.metric(&["decisions_total"]).await)
        };
        let (before, gate) = (count().await, channels.hold_next(None));
        self.proxy.abandon(preview, async || count().await != before).await;
        channels.clear_faults();
        gate.add_permits(1);
        *self.abandoned.entry(word).or_default() += 1;
        self.story.push(format!("{agent}: abandon a preview"));
        self.send(agent, word).await;
    }

    async fn edit_buttons(&mut self, target: usize) {
        let Believed { agent, id, .. } = self.believed[target].clone();
        let label = self.rng.choice(["Yes", "No"]).unwrap();
        let request = change_buttons(agent, self.channel, &self.chat, &id, label);
        self.call(agent, format!("buttons of {id}"), request).await;
    }

    async fn change(&mut self, target: usize, text: Option<&'static str>) {
        let Believed { agent, id, text: old } = self.believed[target].clone();
        let request = change(agent, self.channel, &self.chat, &id, text);
        let (reply, is_smooth) = self.call(agent, format!("{id} to {text:?}"), request).await;
        let is_certain = self.is_certain(&reply, text.into_iter().chain([old]));
        let was_gone = text.is_none() && !is_smooth && reply.text().contains("no such message");
        self.check(is_accepted(&reply) || was_gone || !is_certain, "it was refused");
        match text.filter(|_| is_accepted(&reply)) {
            Some(text) => self.believed[target].text = text,
            None => _ = self.believed.remove(target),
        }
        if !is_accepted(&reply) && !was_gone {
            self.unknown.extend(text.into_iter().chain([old]).flat_map(words));
        }
    }

    /// A fault may meet the request, a later part or a clean-up, and then the agent tries again.
    /// Also says whether no fault was met.
    async fn call(&mut self, agent: &str, what: String, request: Request<Bytes>) -> (Reply, bool) {
        let fault = match self.rng.u8(..100) {
            0..18 => self.rng.choice([400, 429, 503]).map(Fault::Reject),
            18..21 => Some(Fault::DropBeforeAccept),
            21..24 => Some(Fault::DropAfterAccept),
            _ => None,
        };
        // A 400 to a delete or a clean-up would be final, and rightly leave its message behind.
        let is_new = what.starts_with("send") && self.abandoned.is_empty() && !self.shows_cursor();
        let fault = fault.filter(|fault| is_new || !matches!(fault, Fault::Reject(400)));
        let passed = self.rng.choice([0, 0, 1, 1, 2]).unwrap();
        if let Some(fault) = &fault {
            self.channels.pass(passed);
            self.channels.next(fault.clone());
        }
        let request = self.by(agent, request);
        let mut reply = self.proxy.call(request.clone()).await;
        let fault = fault.filter(|_| !self.channels.clear_faults());
        if fault.is_some() && !is_accepted(&reply) {
            self.story.push(format!("{agent}: {what}, {fault:?} after {passed}: {}", reply.status));
            reply = self.proxy.call(request).await;
        }
        let (rule, text) = (reply.rule(), reply.text());
        self.story.push(format!("{agent}: {what}, {fault:?}: {rule:?} {text:.150}"));
        (reply, fault.is_none())
    }

    fn by(&self, agent: &str, request: Request<Bytes>) -> Request<Bytes> {
        if agent == "b" && self.has_two_bots { by_second_bot(request) } else { request }
    }

    fn shows_cursor(&self) -> bool {
        self.channels.chat(&self.chat).iter().any(|shown| shown.text.ends_with('▌'))
    }

    /// An agent that is told that a message may have arrived has not lost it silently.
    fn is_certain(&mut self, reply: &Reply, texts: impl IntoIterator<Item = &'static str>) -> bool {
        let words: Vec<_> = texts.into_iter().flat_map(words).collect();
        let is_tainted = words.iter().any(|word| self.unknown.contains(word));
        let is_certain = !is_tainted && !reply.text().contains("may have arrived");
        if !is_certain {
            self.unknown.extend(words);
        }
        is_certain
    }

    /// Clean-ups go on after the answer. The deadline only keeps a broken test from hanging.
    async fn compare(&self) {
        let deadline = Instant::now() + Duration::from_secs(30);
        while let Some(fault) = WORDS.into_iter().find_map(|word| self.fault(word)) {
            self.check(Instant::now() < deadline && fault != LOST, fault);
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    fn fault(&self, word: &str) -> Option<&'static str> {
        let chat = self.channels.chat(&self.chat);
        let shown = Vec::from_iter(chat.iter().map(|it| &*it.text).filter(|it| it.contains(word)));
        let believed = self.believed.iter().map(|it| it.text).filter(|it| it.contains(word));
        let believed = Vec::from_iter(believed);
        let wants_final = believed.contains(&word) || self.finished == Some(word);
        match () {
            () if self.unknown.contains(word) => None,
            () if shown.is_empty() && !believed.is_empty() => Some(LOST),
            () if wants_final && !shown.contains(&word) => Some("a text ends in its cursor"),
            () if shown.len() > believed.len() + self.abandoned.get(word).unwrap_or(&0) => {
                Some("a message or a part is left over")
            }
            () => None,
        }
    }

    fn check(&self, holds: bool, fault: &str) {
        if !holds {
            let chat = self.channels.chat(&self.chat);
            let shown = Vec::from_iter(chat.iter().map(|it| format!("{} {:.16}", it.id, it.text)));
            panic!("{fault}: {shown:?}\n{}", self.story.join("\n"));
        }
    }
}

const LOST: &str = "a message is lost";

fn words(text: &'static str) -> impl Iterator<Item = &'static str> {
    text.split_whitespace().filter(|word| WORDS.contains(word))
}

fn is_accepted(reply: &Reply) -> bool {
    reply.status.is_success() && !reply.text().contains("\"ok\":false")
}
