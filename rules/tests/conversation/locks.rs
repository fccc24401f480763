//! Locks, turns and pace.

use outwarden_rules::conversation::InboundKind;
use outwarden_rules::*;

use crate::world::*;

const BLOCKED: &str = "block duplicate";
const DROPPED: &str = "drop duplicate";

#[test]
fn a_lock_lasts_for_its_window_and_a_long_text_for_the_long_one() {
    let (mut world, long) = (World::new("duplicate.long_window = '1h'"), "word ".repeat(50));
    assert_eq!([world.send("a", "Hi"), world.send("a", &long)], ["sent"; 2]);
    assert_eq!(world.after(119).send("b", "Hi"), BLOCKED);
    assert_eq!(world.after(1).send("b", "Hi"), "sent");
    assert_eq!(world.after(3479).send("b", &long), BLOCKED);
    assert_eq!(world.after(1).send("b", &long), "sent");
}

#[test]
fn a_lock_from_the_future_blocks_nothing() {
    let mut world = World::new("");
    assert_eq!(world.after(3600).send("a", "Hi"), "sent");
    world.now.0 -= 1000;
    assert_eq!(world.send("b", "Hi"), BLOCKED);
    world.now.0 -= 3_000_000;
    assert_eq!([world.send("b", "Hi"), world.send("a", "Hi")], ["sent", BLOCKED]);
}

#[test]
fn a_short_text_is_news_again_once_it_has_been_superseded() {
    let long = "and so on ".repeat(12);
    for (first, (agent, second), expected) in [
        ("db1 is DOWN", ("a", "db1 is UP"), "sent"),
        ("db1 is DOWN", ("a", "db1 is up again"), "sent"),
        ("ALERT: db1 is DOWN", ("a", "RESOLVED: db1 is UP"), "sent"),
        ("db1 is DOWN", ("a", "db1 is UP (after 30s)"), "sent"),
        ("db1 is DOWN (code 5)", ("a", "db1 is UP"), "sent"),
        ("Server went down", ("a", "Server came back"), "sent"),
        ("Backup :x:", ("a", "Backup :white_check_mark:"), "sent"),
        ("db1다운", ("a", "db1복구"), "sent"),
        ("Build 7: step 1 is done", ("a", "Build 7: step 2 has begun"), BLOCKED),
        ("Backup: ✅", ("a", "Backup: ❌"), "sent"),
        ("Dienst läuft", ("a", "Dienst steht"), "sent"),
        ("车库门已打开", ("a", "车库门已关闭"), "sent"),
        ("db1 is DOWN", ("b", "db1 is UP"), BLOCKED),
        ("db1 is DOWN", ("a", "db2 is DOWN"), BLOCKED),
        ("db1 is DOWN", ("a", "db2 is UP"), BLOCKED),
        ("Sort the boxes by room.", ("a", "Then call the movers."), BLOCKED),
        (&format!("{long}DOWN"), ("a", &format!("{long}UP")), BLOCKED),
    ] {
        let mut world = World::new("");
        assert_eq!([world.send("a", first), world.send(agent, second)], ["sent"; 2]);
        assert_eq!(
            [world.send("a", first), world.send("a", first)],
            [expected, BLOCKED],
            "{second}"
        );
    }
}

#[test]
fn a_text_that_never_arrived_supersedes_nothing() {
    let mut world = World::new("");
    world.send("a", "db1 is DOWN");
    world.ending(Some(Outcome::Rejected)).send("a", "db1 is UP");
    assert_eq!(world.send("a", "db1 is DOWN"), BLOCKED);
}

#[test]
fn two_reply_targets_are_two_answers_and_one_alone_is_no_difference() {
    let mut world = World::new("");
    assert_eq!([world.send("a", "Yes"), world.reply("a", "Yes", "1")], ["sent", BLOCKED]);
    assert_eq!(
        [world.reply("a", "Yes", "2"), world.reply("a", "Yes", "2"), world.send("a", "Yes")],
        ["sent", BLOCKED, BLOCKED]
    );
}

#[test]
fn only_the_last_sends_in_their_order_make_a_joined_copy() {
    for (joined, expected) in [
        ("B.\n\nC 1", "sent"),
        ("A. B. C 1\n2", BLOCKED),
        ("B.C 1 2", BLOCKED),
        ("C 12", "sent"),
        ("2 C 1", "sent"),
        ("A. C 1 2", "sent"),
        ("C 1 2 too", "sent"),
        ("[C 1](https://a.example) 2", "sent"),
    ] {
        let mut world = World::new("");
        ["A.", "B.", "C 1", "2"].iter().for_each(|part| _ = world.send("a", part));
        assert_eq!(world.send("a", joined), expected, "{joined}");
    }
}

#[test]
fn an_agents_own_short_text_locks_briefly_where_a_drop_is_silent_and_the_chat_unheard() {
    let long = "The greenhouse vents are open and the pump starts at six.";
    for (answer, hears, agent, text, expected) in [
        ("quiet", false, "a", "Done.", "sent"),
        ("quiet", true, "a", "Done.", DROPPED),
        ("quiet", false, "b", "Done.", DROPPED),
        ("quiet", false, "a", long, DROPPED),
        ("error", false, "a", "Done.", BLOCKED),
    ] {
        let mut world = World::new(&format!("duplicate.answer = '{answer}'"));
        world.hears = hears;
        world.send("a", text);
        assert_ne!(world.after(9).send(agent, text), "sent");
        assert_eq!(world.after(1).send(agent, text), expected, "{answer} {hears} {agent} {text}");
    }
}

#[test]
fn a_send_with_no_answer_holds_its_lock_unless_a_copy_is_preferred() {
    for (setting, expected) in [("block", BLOCKED), ("forward", "sent")] {
        let mut world =
            World::new(&format!("duplicate = {{ answer = 'quiet', on_unknown = '{setting}' }}"));
        world.ending(None).send("a", "Done.");
        assert_eq!(world.after(59).send("a", "Done."), "wait");
        assert_eq!(world.after(1).send("a", "Done."), expected);
    }
}

#[test]
fn an_echo_settles_an_unknown_send() {
    let mut world = World::new("");
    world.ending(Some(Outcome::Unknown)).send("a", "**Done.**");
    let InboundKind::Echo(Some(late)) =
        world.hear(&Inbound { by_person: false, ..world.says("77", "Done.") })
    else {
        panic!()
    };
    assert_eq!((late.id, late.outcome), (1, Outcome::Delivered(Receipt::of(Some("77".into())))));
    assert_eq!([world.send("a", "Done."), world.send("a", "Done.")], [DROPPED, BLOCKED]);
}

#[test]
fn only_a_persons_new_message_in_that_conversation_releases_it() {
    let mut world = World::new("");
    let first = world.says("1", "Add milk");
    world.hear(&first);
    world.send("a", "Added.");
    for (inbound, heard) in [
        (Inbound { account: "second bot".into(), ..first }, InboundKind::Old),
        (Inbound { by_person: false, ..world.says("2", "Noted") }, InboundKind::Bot),
        (world.says("3", "Added."), InboundKind::Echo(None)),
        (
            Inbound { written: Some(Time(world.now.0 - 31_000)), ..world.says("4", "Hello?") },
            InboundKind::Old,
        ),
        (
            Inbound { thread: Some("12".into()), ..world.says("5", "Elsewhere") },
            InboundKind::Person,
        ),
    ] {
        assert_eq!(world.hear(&inbound), heard);
        assert_eq!(world.send("a", "Added."), BLOCKED);
    }

    let in_chain = Message { thread: Some("8".into()), ..message("Noted.") };
    world.post("a", &in_chain);
    world.hear(&Inbound { loose_thread: Some("8".into()), ..world.says("7", "And this") });
    assert_eq!([world.post("a", &in_chain), world.send("a", "Added.")], ["sent"; 2]);

    // Written while the proxy was down, and so before the first poll but after the last send.
    let waiting = world.says("8", "Add flour");
    assert_eq!(world.after(60).hear(&waiting), InboundKind::Person);
    world.send("a", "Added.");

    // Written during a long turn, and so old by the clock but new to the agent.
    let (queued, last_poll) = (world.says("6", "Add eggs"), world.now);
    assert_eq!(world.after(90).hear_since(&queued, last_poll), InboundKind::Person);
    assert_eq!(world.send("a", "Added."), "sent");
}

#[test]
fn a_message_with_another_id_for_each_bot_is_one_message() {
    let mut world = World::new("");
    for (account, id, heard) in [
        ("x", "1", InboundKind::Person),
        ("y", "50", InboundKind::Old),
        ("y", "51", InboundKind::Person),
        ("x", "2", InboundKind::Old),
        ("x", "2", InboundKind::Old),
    ] {
        let inbound =
            Inbound { account: account.into(), id_is_local: true, ..world.says(id, "/approve") };
        assert_eq!(world.hear(&inbound), heard, "{account} {id}");
    }
}

#[test]
fn a_recipient_is_left_to_the_agent_that_wrote_first_on_any_account() {
    let mut world = World::new("recipient_lock = { window = '2m' }");
    let to_person = |account: &str, text| Message {
        chat: Chat { private: true, ..Chat::shared("7") },
        account: account.into(),
        ..message(text)
    };
    world.ending(Some(Outcome::Rejected)).post("b", &to_person("two", "Refused"));
    assert_eq!(world.post("a", &to_person("one", "Your order has shipped")), "sent");
    assert_eq!(world.post("b", &to_person("two", "It is on its way")), "block recipient_lock");
    assert_eq!(world.post("a", &to_person("one", "It comes on Friday")), "sent");
    assert_eq!(world.after(120).post("b", &to_person("two", "It is on its way")), "sent");
    assert_eq!(
        world.post("a", &Message { reply_to: Some("1".into()), ..to_person("one", "Yes") }),
        "sent"
    );

    world.ending(None).send("a", "In flight");
    assert_eq!(world.send("b", "Waits to see"), "wait");
}

#[test]
fn broadcasts_keep_their_distance_and_replies_are_counted_apart() {
    let mut world =
        World::new("cadence = { window = '30m', reply_window = '5s', link_window = '1d' }");
    assert_eq!(
        [world.send("a", "See https://a.example/1."), world.send("b", "News")],
        ["sent", "block cadence"]
    );
    assert_eq!(
        [world.reply("b", "Sure", "1"), world.reply("b", "Also", "1")],
        ["sent", "block cadence"]
    );
    let question = world.after(5).says("9", "Anyone?");
    world.hear(&question);
    assert_eq!(world.send("b", "Here"), "sent");
    assert_eq!(world.after(1795).send("b", "[Again](http://a.example/1#top)"), "block cadence");
    assert_eq!(world.send("b", "See https://a.example/2"), "sent");
}

#[test]
fn a_budget_is_for_one_agent_and_one_turn() {
    let mut world = World::new("send_budget.limit = 2");
    world.ending(Some(Outcome::Rejected)).send("a", "Refunded");
    let sends = [
        world.send("a", "One"),
        world.send("a", "One"),
        world.send("a", "Two"),
        world.send("a", "Three"),
    ];
    assert_eq!(sends, ["sent", BLOCKED, "sent", "block send_budget"]);
    assert_eq!(world.send("b", "Three"), "sent");
    world.hear(&world.says("9", "Go on"));
    assert_eq!(world.send("a", "Four"), "sent");
}

#[test]
fn rewording_and_overlap_are_flagged_and_never_blocked() {
    let first = "The greenhouse vents are open and the pump will start again at half past six.";
    for (second, expected) in [
        (
            "Greenhouse vents are now open; the pump starts again at half past six.",
            "flag near_duplicate",
        ),
        (
            &format!("Good morning, everyone. {first} Tomatoes need picking before Friday."),
            "flag near_duplicate",
        ),
        ("The ferry leaves at half past six, and tickets are sold on board.", "sent"),
        ("Vents open.", "sent"),
    ] {
        let mut world = World::new("near_duplicate = {}");
        assert_eq!(
            [world.send("a", first), world.send("b", second)],
            ["sent", expected],
            "{second}"
        );
    }
    assert!(RuleFile::parse("near_duplicate = 'block'").is_err());
}
