use outwarden_rules::*;

use crate::world::*;

fn hearing(rules: &str) -> World {
    let mut world = World::new(rules);
    world.hears = true;
    world
}

/// Two agents reply to each other, and each message's result is returned.
fn volley(world: &mut World, messages: usize, gap: u64) -> Vec<String> {
    let hit = |n: usize| {
        let (text, last) = (format!("Over to you, {}.", world.requests), world.last());
        world.after(gap).reply(["a", "b"][n % 2], &text, &last)
    };
    (0..messages).map(hit).collect()
}

#[test]
fn twenty_trades_close_the_chat_until_a_person_speaks_or_five_minutes_pass() {
    let mut world = hearing("");
    world.send("b", "Ready.");
    assert_eq!(volley(&mut world, 20, 1), ["sent"; 20]);
    assert_eq!(world.send("c", "Anything at all."), "block chatter");
    world.person(&["a"], "Enough.");
    world.send("b", "Sorry.");
    assert_eq!(volley(&mut world, 20, 1), ["sent"; 20]);
    assert_eq!(world.after(299).send("a", "Now?"), "block chatter");
    assert_eq!(world.after(1).send("a", "Now?"), "sent");
}

#[test]
fn a_slow_exchange_is_no_chatter() {
    let mut world = hearing("");
    world.send("b", "Ready.");
    assert_eq!(volley(&mut world, 60, 16), ["sent"; 60]);
}

#[test]
fn another_bots_message_counts_once_however_many_agents_get_it() {
    let mut world = hearing("");
    for round in 0..10 {
        let id = world.bot("9001", &format!("@a_bot ping {round}"));
        assert_eq!(world.reply("a", &format!("pong {round}"), &id), "sent");
    }
    assert_eq!(world.send("a", "More."), "block chatter");
}

#[test]
fn alert_feeds_are_no_chatter() {
    let mut world = hearing("");
    for n in 0..40 {
        assert_eq!(world.send("a", &format!("@oncall disk {n} is full")), "sent");
        let alert = world.bot("9001", &format!("Alert {n}"));
        assert_eq!(world.reply(["a", "b"][n % 2], &format!("On it, {n}."), &alert), "sent");
    }
    let mut world = hearing("");
    for n in 0..40 {
        world.bot("9001", &format!("@a_bot alert {n}"));
    }
    assert_eq!(world.reply("a", "On it.", &world.last()), "sent");
    assert_eq!(world.send("a", "Mended."), "sent");
}

#[test]
fn chatter_only_flags_where_inbound_is_not_seen() {
    let mut world = World::new("");
    world.send("b", "Ready.");
    assert_eq!(volley(&mut world, 21, 1)[20], "flag chatter");
}

fn marked() -> World {
    World::new(&format!(
        "operator.ids = ['telegram:7001']\n{ROOM}agents = ['a', 'b', 'c']\nmarkers = 'block'"
    ))
}

#[test]
fn an_exchange_is_a_request_a_review_and_an_acknowledgement() {
    let mut world = marked();
    assert_eq!(world.send("a", "[STATUS_REQUEST] Where are we?"), "sent");
    assert_eq!(world.reply("b", "[REVIEW_REQUEST] Here, please check.", &world.last()), "sent");
    assert_eq!(world.reply("a", "[ACK] Good.", &world.last()), "sent");
    let ack = world.last();
    for text in ["Thanks!", "[ACK] Thanks!", "[STATUS_REQUEST] And now?"] {
        assert_eq!(world.reply("b", text, &ack), "block markers", "{text}");
    }
    assert_eq!(world.send("b", "@a thanks!"), "block markers");
    assert_eq!(world.send("b", "@a [STATUS_REQUEST] Another matter."), "sent");
}

#[test]
fn requests_that_answer_each_other_count_within_one_exchange() {
    let mut world = marked();
    world.send("a", "[STATUS_REQUEST] @b one?");
    assert_eq!(world.send("b", "[REVIEW_REQUEST] @a two?"), "sent");
    assert_eq!(world.reply("a", "[REVIEW_REQUEST] three?", &world.last()), "sent");
    assert_eq!(world.reply("b", "[REVIEW_REQUEST] four?", &world.last()), "block markers");
}

#[test]
fn exchanges_may_overlap() {
    let mut world = marked();
    world.send("a", "[STATUS_REQUEST] One?");
    world.send("c", "[STATUS_REQUEST] Two?");
    for request in [world.requests - 1, world.requests] {
        assert_eq!(
            world.reply("b", &format!("[REVIEW_REQUEST] {request}"), &request.to_string()),
            "sent"
        );
        assert_eq!(world.reply("a", &format!("[ACK] {request}"), &world.last()), "sent");
    }
}

#[test]
fn an_unmarked_post_is_fine_and_gets_no_reply_from_a_bot() {
    let mut world = marked();
    assert_eq!(world.send("a", "Backup done."), "sent");
    let (ours, theirs) = (world.last(), world.bot("9001", "Build passed."));
    assert_eq!(
        [world.reply("b", "Nice.", &ours), world.reply("b", "Nice.", &theirs)],
        ["block markers"; 2]
    );
    assert_eq!(world.reply("a", "It took a minute.", &ours), "sent");
    let question = world.person(&["a", "b"], "Which disk?");
    assert_eq!(world.reply("b", "The second.", &question), "sent");
}

#[test]
fn an_agent_that_the_operator_addresses_is_not_held_by_markers() {
    let mut world = marked();
    world.send("a", "Backup done.");
    let post = world.last();
    world.hand("b", &Inbound { author: "7002".into(), ..world.says("80", "@b answer that") });
    assert_eq!(world.reply("b", "Nice.", &post), "block markers");
    world.person(&["b", "c"], "@b answer that");
    assert_eq!(
        [world.reply("b", "Nice.", &post), world.reply("c", "Neat.", &post)],
        ["sent", "block markers"]
    );
}
