use outwarden_rules::conversation::{AuthorKind, InboundKind};
use outwarden_rules::*;

use crate::world::*;

fn room(more: &str) -> World {
    let mut world = World::new(&format!("{ROOM}agents = ['a', 'b']\n{more}"));
    world.hears = true;
    world
}

fn texts(world: &mut World, agent: &str) -> Vec<String> {
    world.history(agent).unwrap().messages.into_iter().map(|said| said.text).collect()
}

#[test]
fn an_agent_that_has_missed_a_persons_message_is_stale_until_it_catches_up() {
    let mut world = room("");
    world.person(&["a", "b"], "Deploy it");
    let news = world.says("90", "No, wait");
    world.hand("a", &news);
    assert_eq!(
        [world.send("a", "Waiting."), world.send("b", "Deploying.")],
        ["sent", "flag stale_reply"]
    );
    world.hand("b", &news);
    assert_eq!(world.send("b", "Stopped."), "sent");

    let mut world = room("stale_reply = 'block'");
    world.person(&["a"], "No, wait");
    assert_eq!(world.send("b", "Deploying."), "block stale_reply");
    world.history("b");
    assert_eq!(world.send("b", "Stopped."), "sent");
    world.person(&["a"], "Meant for a alone");
    assert_eq!(world.after(600).send("b", "Daily report."), "sent");
}

#[test]
fn history_gives_ten_or_fifty_to_one_that_is_ten_behind() {
    let mut world = room("");
    let numbers = |range: std::ops::Range<u32>| range.map(|n| n.to_string()).collect::<Vec<_>>();
    for (range, given) in [(0..70, 20..70), (70..79, 69..79), (79..89, 39..89)] {
        numbers(range).iter().for_each(|n| drop(world.after(1).person(&["a"], n)));
        assert_eq!(texts(&mut world, "a").len(), 10);
        assert_eq!(texts(&mut world, "b"), numbers(given));
    }
    assert!(world.history("c").is_none());
}

#[test]
fn history_is_in_time_order_masked_and_has_each_message_once() {
    let mut world = room("");
    let late = world.says("90", "My card is 4242 4242 4242 4242");
    world.after(5).person(&["a", "b"], "Hello?");
    world.send("a", "Hello.");
    let echo = Inbound { author: "id-a".into(), ..world.says(&world.last(), "Hello.") };
    assert_eq!(world.hand("b", &echo), InboundKind::Echo(None));
    world.ending(Some(Outcome::Rejected)).send("a", "Lost.");
    world.bot("9001", &"long ".repeat(1000));
    world.hand("b", &late);

    let said = world.history("b").unwrap().messages;
    let who: Vec<_> = said.iter().map(|said| (said.voice, &*said.author)).collect();
    assert_eq!(
        who,
        [
            (AuthorKind::Human, "7001"),
            (AuthorKind::Human, "7001"),
            (AuthorKind::Agent, "a"),
            (AuthorKind::Bot, "9001")
        ]
    );
    assert_eq!((&*said[0].text, said[3].text.chars().count()), ("My card is ‹redacted›", 2001));
}

#[test]
fn history_follows_edits_and_deletes() {
    let mut world = room("");
    world.send("a", "Thinking");
    let targets = vec![world.last()];
    world.post("a", &Message { act: Act::Edit, targets: targets.clone(), ..message("It is 42.") });
    assert_eq!(texts(&mut world, "b"), ["It is 42."]);
    world.post("a", &Message { act: Act::Delete, targets, ..message("") });
    assert!(texts(&mut world, "b").is_empty());
}

#[test]
fn only_a_declared_room_keeps_text() {
    for (rules, keeps) in [("markers = 'block'", false), (ROOM, true)] {
        let mut world = World::new(rules);
        world.person(&["a"], "a needle");
        world.send("a", "one more needle");
        let mut values = world.scopes.values().flat_map(|records| records.values());
        assert_eq!(
            values.any(|entry| String::from_utf8_lossy(&entry.value).contains("needle")),
            keeps
        );
    }
}

#[test]
fn a_room_that_lists_no_agents_belongs_to_those_seen_in_it() {
    let mut world = World::new(ROOM);
    world.person(&["a"], "Hello?");
    assert_eq!((world.history("a").is_some(), world.history("b").is_some()), (true, false));
}
