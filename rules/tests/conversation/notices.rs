//! How long a notice keeps its repeats out.

use outwarden_rules::*;

use crate::world::*;

const RULES: &str = "notice = 'redact'\nduplicate = 'off'";
const ERROR: &str = "HTTP 429: Rate limit exceeded";
const DROPPED: &str = "drop notice";

#[test]
fn a_group_gets_a_notice_once_in_ten_minutes_whoever_asks() {
    let mut world = World::new(RULES);
    assert_eq!(world.reply("a", ERROR, "1"), "sent");
    let question = world.after(599).person(&["a", "b"], "Hello?");
    assert_eq!(world.reply("b", "Retrying in 2s (attempt 1/3)", &question), DROPPED);
    assert_eq!(world.after(1).send("a", ERROR), "sent");
}

#[test]
fn one_person_gets_it_for_each_question() {
    let mut world = World::new(RULES);
    let mut reply = |to: &str| {
        let (chat, reply_to) = (Chat::shared("7001"), Some(to.into()));
        world.after(60).post("a", &Message { chat, reply_to, ..message(ERROR) })
    };
    assert_eq!([reply("1"), reply("1"), reply("2")], ["sent", DROPPED, "sent"]);
}

#[test]
fn a_repeat_depends_on_how_the_first_ends() {
    for (outcome, expected) in [
        (None, "wait"),
        (Some(Outcome::Unknown), DROPPED),
        (Some(Outcome::Inconclusive), "sent"),
        (Some(Outcome::Rejected), "sent"),
    ] {
        let mut world = World::new(RULES);
        world.ending(outcome).send("a", ERROR);
        assert_eq!(world.send("a", ERROR), expected);
    }
}
