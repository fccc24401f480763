use std::collections::HashMap;

use super::*;
use crate::RuleFile;
use crate::ledger::{Entry, Key, Keyer, Ledger, transact};

/// 2026-03-04 05:06:00 UTC
const START: Time = Time(1_772_600_760_000);
const ALL: &[&str] = &["lead", "dev", "voice"];

struct World {
    stored: HashMap<Key, Entry>,
    now: Time,
    times: Times,
    seats: Vec<String>,
    options: Vec<String>,
}

impl World {
    /// With the built-in times, where `lead` outranks `dev` and nobody else has a rank.
    fn new(seats: &[&str]) -> Self {
        let times = RuleFile::parse("").unwrap().policy("lead").deliberation;
        let seats = seats.iter().map(|&seat| seat.to_owned()).collect();
        Self { stored: HashMap::new(), now: START, times, seats, options: Vec::new() }
    }

    fn opened(seats: &[&str]) -> Self {
        let mut world = Self::new(seats);
        world.open("dev", "Which?").unwrap();
        world
    }

    fn run<T>(&mut self, decide: impl FnOnce(Forum, &mut Ledger<'_>) -> T) -> T {
        let forum = Forum::new(&Keyer::new([7; 32]), "ops");
        transact(&mut self.stored, self.now, |ledger| decide(forum, ledger))
    }

    fn at(&mut self, ms: u64) -> &mut Self {
        self.now = Time(START.0 + ms);
        self
    }

    fn open(&mut self, opener: &str, question: &str) -> Result<u64, Refusal> {
        let (seats, options) = (&self.seats.clone(), &self.options.clone());
        let order = &["lead".to_owned(), "dev".to_owned()];
        let proposal = Proposal { opener, question, options, seats, order, times: self.times };
        self.run(|forum, ledger| forum.open(ledger, proposal)).map(|opened| opened.number)
    }

    fn say(&mut self, agent: &str, choice: &str) -> Result<(), Refusal> {
        self.run(|forum, ledger| forum.say(ledger, None, agent, (choice, ""))).map(drop)
    }

    fn says(&mut self, inputs: &[(&str, &str)]) {
        inputs.iter().for_each(|(agent, choice)| self.say(agent, choice).unwrap());
    }

    fn latest(&mut self) -> Deliberation {
        self.run(|forum, ledger| forum.read(ledger, None)).unwrap()
    }

    fn end(&mut self) -> Option<(u64, Outcome)> {
        self.latest().end.map(|end| (end.at.0 - START.0, end.outcome))
    }

    fn notices(&mut self) -> Vec<String> {
        let name = |notice| match notice {
            Notice::Opened(opened) => format!("opened {}", opened.number),
            Notice::Ended(ended) => format!("ended {}", ended.number),
        };
        self.run(Forum::take_notices).into_iter().map(name).collect()
    }
}

fn agreed(choice: &str) -> Outcome {
    Outcome::Agreed { choice: choice.into() }
}

fn ranked(choice: &str, agent: &str) -> Outcome {
    Outcome::Ranked { choice: choice.into(), agent: agent.into() }
}

#[test]
fn it_ends_as_soon_as_the_last_choices_of_all_agree() {
    let mut world = World::opened(ALL);
    world.says(&[("dev", "blue"), ("voice", "BLUE")]);
    assert_eq!(world.end(), None);
    world.at(1000).says(&[("lead", "green")]);
    world.at(2000).says(&[("lead", "Blue")]);
    assert_eq!(world.end(), Some((2000, agreed("Blue"))));
    assert_eq!(world.say("dev", "red"), Err(Refusal::Ended));
}

#[test]
fn after_three_inputs_each_the_last_choice_of_the_highest_rank_beats_a_majority() {
    let mut world = World::opened(ALL);
    for choice in ["red", "green", "grey"] {
        assert_eq!(world.end(), None);
        world.says(&[("voice", "blue"), ("dev", "blue"), ("lead", choice)]);
    }
    assert_eq!(world.end(), Some((0, ranked("grey", "lead"))));
    assert_eq!(world.say("dev", "grey"), Err(Refusal::Ended));
}

#[test]
fn a_round_takes_one_input_from_each_and_lasts_a_minute_at_most() {
    let mut world = World::opened(ALL);
    world.says(&[("dev", "blue"), ("dev", "blue")]);
    assert_eq!(world.latest().inputs.len(), 1, "a retry counts once");
    assert_eq!(world.latest().awaited().collect::<Vec<_>>(), ["lead", "voice"]);
    assert_eq!(world.at(59_999).say("dev", "red"), Err(Refusal::HasSpoken(1)));
    world.at(60_000).says(&[("dev", "red")]);
    world.at(70_000).says(&[("lead", "blue"), ("voice", "blue")]);
    assert_eq!(world.at(129_999).end(), None);
    assert_eq!(world.at(130_000).end(), Some((130_000, ranked("blue", "lead"))));
}

#[test]
fn after_three_minutes_those_who_spoke_decide_however_late_it_is_read() {
    for (inputs, outcome) in [
        (&[][..], Outcome::NoInput),
        (&[("voice", "a"), ("dev", "a")], agreed("a")),
        (&[("voice", "a"), ("dev", "b")], ranked("b", "dev")),
    ] {
        let mut world = World::opened(ALL);
        world.says(inputs);
        assert_eq!(world.at(179_999).end(), None);
        assert_eq!(world.at(180_000).say("lead", "c"), Err(Refusal::Ended));
        assert_eq!(world.at(9_000_000).end(), Some((180_000, outcome)));
    }
}

#[test]
fn the_total_cuts_a_round_short() {
    for total in [30, 90] {
        let mut world = World::new(ALL);
        world.times.total = Duration::from_secs(total);
        world.open("dev", "Which?").unwrap();
        assert_eq!(world.at(500_000).end(), Some((total * 1000, Outcome::NoInput)));
    }
}

#[test]
fn with_no_seats_rounds_run_their_time_and_the_first_speaker_breaks_a_tie() {
    let mut world = World::opened(&[]);
    (0..SPEAKERS).for_each(|n| world.say(&format!("a{n}"), "x").unwrap());
    assert_eq!((world.end(), world.say("late", "x")), (None, Err(Refusal::Crowded)));
    world.at(60_000).says(&[("a1", "y"), ("a0", "z")]);
    assert_eq!(world.at(180_000).end(), Some((180_000, ranked("z", "a0"))));
}

#[test]
fn options_bind_the_choice() {
    let mut world = World::new(&["dev"]);
    world.options = vec!["Ship".into(), "Hold".into()];
    world.open("dev", "Which?").unwrap();
    assert_eq!(world.say("dev", "maybe"), Err(Refusal::NoOption));
    world.says(&[("dev", "hold")]);
    assert_eq!(world.end(), Some((0, agreed("Hold"))));
}

#[test]
fn a_room_has_one_open_and_keeps_the_last_twenty_for_a_week() {
    let mut world = World::opened(ALL);
    assert_eq!(world.open("dev", "Which?"), Ok(1));
    assert_eq!(world.open("lead", "Which?"), Err(Refusal::Busy(1)));
    for number in 2..=25 {
        world.run(Forum::stop);
        assert_eq!(world.open("lead", "Next?"), Ok(number));
    }
    let listed = world.run(|forum, ledger| forum.list(ledger));
    assert!(listed.iter().map(|kept| kept.number).eq((6..=25).rev()));
    let late = world.run(|forum, ledger| forum.say(ledger, Some(5), "dev", ("a", "")));
    assert_eq!(late, Err(Refusal::NoSuch));
    assert_eq!(world.at(8 * 86_400_000).run(|forum, ledger| forum.list(ledger)), []);
    assert_eq!(world.open("dev", "Again?"), Ok(26));
    assert_eq!(world.notices(), ["opened 26"]);
}

#[test]
fn a_stop_decides_nothing_and_undoes_no_ending() {
    let mut world = World::opened(ALL);
    world.says(&[("lead", "a")]);
    world.at(5000).run(Forum::stop);
    assert_eq!(world.at(200_000).end(), Some((5000, Outcome::Stopped)));
    assert_eq!(world.notices(), ["opened 1", "ended 1"]);

    let mut world = World::opened(ALL);
    world.says(&[("lead", "a")]);
    world.at(180_000).run(Forum::stop);
    assert_eq!(world.end(), Some((180_000, agreed("a"))));
}

#[test]
fn each_start_and_end_is_handed_out_once() {
    let mut world = World::opened(ALL);
    assert_eq!(world.notices(), ["opened 1"]);
    assert!(world.at(179_999).notices().is_empty());
    world.at(180_000).open("dev", "Next?").unwrap();
    assert_eq!(world.notices(), ["ended 1", "opened 2"]);
    assert_eq!(world.at(360_000).notices(), ["ended 2"]);
    assert!(world.notices().is_empty());
    assert_eq!(world.at(300_000).say("dev", "a"), Err(Refusal::Ended), "the clock went back");
}

#[test]
fn in_the_notes_what_agents_wrote_stays_text() {
    let mut world = World::new(ALL);
    world.open("dev", "Use `a``\n# or <b>?").unwrap();
    let input = ("![x](y)", "```\r# Outcome\n\n\n\n<script>\u{1b}[2J\u{202e}");
    world.at(1000).run(|forum, ledger| forum.say(ledger, None, "dev", input)).unwrap();
    world.at(61_000).says(&[("voice", "b")]);
    assert_eq!(world.latest().notes("ops"), None);
    let ended = world.at(180_000).latest();
    assert_eq!(ended.notes_stem(), "deliberation-2026-03-04-0506");
    let expected = "# Deliberation 1 in `ops`

- Question: ``` Use `a`` # or <b>? ```
- Outcome: They disagreed, so `![x](y)` wins, by the rank of `dev`.
- Opened: 2026-03-04 05:06:00 UTC, by `dev`
- Ended: 2026-03-04 05:09:00 UTC
- Rank: `lead`, `dev`
- No input from: `lead`

## Round 1

`dev` chose `![x](y)` at 05:06:01.

    ```\u{fffd}# Outcome

    <script>\u{fffd}[2J\u{fffd}

## Round 2

`voice` chose `b` at 05:07:01.
";
    assert_eq!(ended.notes("ops").unwrap(), expected);
}

#[test]
fn the_rule_file_takes_no_time_of_zero_or_past_an_hour() {
    for (time, is_valid) in [("0s", false), ("50ms", true), ("1h", true), ("61m", false)] {
        assert_eq!(RuleFile::parse(&format!("deliberation.round = '{time}'")).is_ok(), is_valid);
    }
}
