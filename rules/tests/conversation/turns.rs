use outwarden_rules::conversation::InboundKind;
use outwarden_rules::*;

use crate::world::*;

const ALL: &[&str] = &["lead", "dev", "voice"];

fn room(more: &str) -> World {
    World::new(&format!("{more}\n{ROOM}turn = {{ order = ['lead', 'dev', 'voice'] }}"))
}

#[test]
fn the_first_in_order_answers_at_once_and_the_others_are_dropped() {
    let mut world = room("");
    world.person(ALL, "How is the release going?");
    assert_eq!(world.after(3).send("dev", "Fine."), "hold 7");
    let held = world.requests;
    assert_eq!(world.send("lead", "On track."), "sent");
    assert_eq!(world.send("lead", "Two tasks are left."), "sent");
    assert_eq!(world.ask_again(held, "dev", &message("Fine.")), "block turn");
    assert_eq!(world.after(30).send("voice", "All good."), "block turn");
}

#[test]
fn among_those_that_wait_rank_decides() {
    let mut world = room("");
    world.person(ALL, "Anyone?");
    assert_eq!([world.send("voice", "Me."), world.send("dev", "I can.")], ["hold 10", "hold 10"]);
    let (voice, dev) = (world.requests - 1, world.requests);
    assert_eq!(world.after(10).ask_again(voice, "voice", &message("Me.")), "hold 2");
    assert_eq!(world.ask_again(dev, "dev", &message("I can.")), "sent");
    assert_eq!(world.ask_again(voice, "voice", &message("Me.")), "block turn");
    assert_eq!(
        [world.send("dev", "Here is how."), world.send("lead", "Late.")],
        ["sent", "block turn"]
    );
}

#[test]
fn a_waiter_whose_proxy_died_holds_nobody_up_for_long() {
    let mut world = room("");
    world.person(ALL, "Anyone?");
    world.send("dev", "I can.");
    assert_eq!(world.after(12).send("voice", "Me."), "sent");
}

#[test]
fn only_a_delivered_answer_takes_the_turn() {
    for outcome in [Outcome::Rejected, Outcome::NotSent, Outcome::Unknown] {
        let mut world = room("");
        world.person(ALL, "Anyone?");
        world.ending(Some(outcome)).send("lead", "Me.");
        assert_eq!(world.after(10).send("dev", "I can."), "sent");
    }
    let mut world = room("");
    world.person(ALL, "Anyone?");
    world.ending(None).send("lead", "Me.");
    assert_eq!(world.after(10).send("dev", "I can."), "wait");
    world.after(60);
    assert_eq!(world.ask_again(world.requests, "dev", &message("I can.")), "sent");
}

#[test]
fn a_specialist_goes_at_once_and_takes_the_turn() {
    let mut world = room("agent.dev.specialties = ['stack trace', 'deploy']");
    world.person(ALL, "What does this Stack Trace mean?");
    assert_eq!([world.send("dev", "A null."), world.send("lead", "Hm.")], ["sent", "block turn"]);
    world.person(ALL, "Who deploys on Fridays?");
    assert_eq!(world.send("dev", "Nobody."), "hold 10");
}

#[test]
fn an_agent_that_is_addressed_always_may_answer() {
    let texts =
        ["@the_voice_account?", "hi @Voice_bot", "Voice, your view?", "Ask Ada", "cc @voice."];
    for text in texts {
        let mut world = room("agent.voice.handles = ['Ada']");
        world.send("voice", "Morning.");
        world.person(ALL, text);
        world.send("lead", "Me first.");
        assert_eq!(
            [world.send("voice", "Yes."), world.send("dev", "Too.")],
            ["sent", "block turn"],
            "{text}"
        );
    }

    let mut world = room("");
    world.send("voice", "Morning.");
    let addressing = Addressing { reply_to: Some(world.last()), ..Addressing::default() };
    world.hand("voice", &Inbound { addressing, ..world.says("90", "Is it?") });
    world.person(ALL, "Just asking");
    assert_eq!(world.send("voice", "It is."), "sent");

    world.person(ALL, "I like your voice");
    assert_eq!(world.send("voice", "Thanks."), "hold 10");
}

#[test]
fn an_emergency_lifts_all_waits() {
    let mut world = room("");
    world.person(ALL, "URGENT: the site is down");
    assert_eq!([world.send("voice", "Posting."), world.send("dev", "Looking.")], ["sent", "sent"]);
}

#[test]
fn unprompted_posts_are_unaffected() {
    let mut world = room("");
    assert_eq!(world.send("voice", "Daily report."), "sent");
    let question = world.person(ALL, "Status?");
    world.send("lead", "Fine.");
    assert_eq!(world.reply("dev", "Agreed.", &world.last()), "sent");
    assert_eq!(
        world.post("dev", &Message { thread: Some("77".into()), ..message("Aside.") }),
        "sent"
    );
    assert_eq!(world.after(120).send("voice", "Backup done."), "sent");
    assert_eq!(world.reply("voice", "Also fine.", &question), "block turn");
}

#[test]
fn a_held_answer_stays_with_its_question() {
    let mut world = room("");
    world.person(ALL, "First?");
    world.send("dev", "One.");
    let held = world.requests;
    world.after(8).person(ALL, "Well?");
    assert_eq!(world.ask_again(held, "dev", &message("One.")), "hold 2");
    world.send("lead", "Both.");
    assert_eq!(world.ask_again(held, "dev", &message("One.")), "block turn");
}

#[test]
fn an_agents_held_messages_keep_their_order() {
    let mut world = room("");
    world.person(ALL, "Anyone?");
    world.send("dev", "One.");
    world.send("dev", "Two.");
    let (one, two) = (world.requests - 1, world.requests);
    assert_eq!(world.after(10).ask_again(two, "dev", &message("Two.")), "hold 2");
    assert_eq!(world.ask_again(one, "dev", &message("One.")), "sent");
    assert_eq!(world.ask_again(two, "dev", &message("Two.")), "sent");
}

#[test]
fn a_preview_is_dropped_out_of_turn_and_takes_no_place_in_the_queue() {
    let mut world = room("");
    world.person(ALL, "Anyone?");
    let draft = Message { act: Act::Draft, ..message("I c") };
    assert_eq!([world.post("dev", &draft), world.post("lead", &draft)], ["drop turn", "sent"]);
    assert_eq!(world.after(10).send("voice", "Me."), "sent");
}

#[test]
fn a_runtime_is_answered_quietly_and_observing_holds_nothing() {
    let mut world = room("agent.dev.runtime = 'hermes'\nagent.voice.mode = 'observe'");
    world.person(ALL, "Anyone?");
    assert_eq!([world.send("voice", "Me."), world.send("dev", "I can.")], ["sent", "drop turn"]);
}

#[test]
fn a_wait_that_no_caller_would_sit_through_is_refused() {
    let problems = RuleFile::parse("turn.wait = '10m'").unwrap_err();
    assert!(format!("{problems:?}").contains("2m at most"));
}

#[test]
fn an_answer_that_a_crash_cut_short_holds_nobody_up() {
    let mut world = room("");
    world.person(ALL, "Anyone?");
    world.ending(None).send("lead", "Me.");
    world.restart();
    assert_eq!(world.after(10).send("dev", "I can."), "sent");
}

#[test]
fn a_press_lets_its_agent_answer_and_holds_no_other_back() {
    let mut world = room("stale_reply = 'block'\noperator.ids = ['telegram:7001']");
    world.hears = true;
    world.person(ALL, "Can we ship?");
    assert_eq!([world.send("lead", "Yes."), world.send("dev", "Done.")], ["sent", "block turn"]);

    let press = Inbound { press: Some(Press::default()), ..world.says("press 1", "FULL STOP") };
    assert_eq!(
        [world.hand("dev", &press), world.hand("dev", &press)],
        [InboundKind::Person, InboundKind::Old]
    );
    assert_eq!([world.send("dev", "Done."), world.send("lead", "Good.")], ["sent", "sent"]);
    assert_eq!(world.after(7200).hand("dev", &press), InboundKind::Old);
}

#[test]
fn our_clock_neither_hides_a_message_nor_makes_a_backlog_new() {
    for lead in [-86_400, -45, 0, 45, 86_400] {
        let mut world = World::new(ROOM);
        world.lead = lead;
        let backlog = world.says("90", "Hello?");
        world.after(60).send("a", "Added.");
        let new = world.after(3).says("91", "Add eggs");
        assert_eq!(
            [world.hear(&backlog), world.hear(&new)],
            [InboundKind::Old, InboundKind::Person],
            "{lead}"
        );
        let said = world.history("a").unwrap().messages;
        let texts: Vec<_> = said.iter().map(|said| &*said.text).collect();
        assert_eq!(texts, ["Hello?", "Added.", "Add eggs"], "{lead}");

        let in_doubt = Inbound { id: "92".into(), handed: None, ..backlog };
        assert_eq!(world.hear(&in_doubt), InboundKind::Person);
    }
}
