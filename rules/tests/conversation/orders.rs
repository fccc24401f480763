use outwarden_rules::*;

use crate::world::*;

fn world() -> World {
    World::new("operator.ids = ['telegram:7001']\n[agent.dev]\n[agent.lead]")
}

fn silenced(world: &mut World) -> Vec<&'static str> {
    let agents = ["dev", "lead", "unlisted"].into_iter();
    agents
        .filter(|agent| world.send(agent, &format!("Post {}", world.requests)) == "block halt")
        .collect()
}

const ALL: &[&str] = &["dev", "lead", "unlisted"];

#[test]
fn a_stop_is_read_as_people_write_it() {
    let cases: [(&str, &[&str]); 10] = [
        ("FULL STOP", ALL),
        ("full stop, please!", ALL),
        ("*FULL  STOP* 🛑", ALL),
        ("Enough. FULL STOP, dev is wrong", ALL),
        ("FULL STOP @stranger_bot", ALL),
        ("FULL STOP dev", &["dev"]),
        ("@dev_bot FULL STOP right there", &["dev"]),
        ("Full stop: lead and dev", &["dev", "lead"]),
        ("End it with a full stop", &[]),
        ("FULL STOPS", &[]),
    ];
    for (text, expected) in cases {
        let mut world = world();
        world.person(&["lead"], text);
        assert_eq!(silenced(&mut world), expected, "{text}");
    }
}

#[test]
fn a_resume_must_be_plain() {
    let cases: [(&str, &[&str]); 8] = [
        ("RESUME", &[]),
        ("ok, resume", &[]),
        ("RESUME your work", &[]),
        ("RESUME dev", &["lead", "unlisted"]),
        ("RESUME @stranger_bot", ALL),
        ("Do not RESUME", ALL),
        ("RESUME?", ALL),
        ("Resume writing is hard", ALL),
    ];
    for (text, expected) in cases {
        let mut world = world();
        world.person(&["lead"], "FULL STOP");
        world.after(86_400 * 30).person(&["lead"], text);
        assert_eq!(silenced(&mut world), expected, "{text}");
    }
}

#[test]
fn nobody_else_gives_orders() {
    let mut world = world();
    let stop = world.says("50", "FULL STOP");
    world.hear(&Inbound { author: "7002".into(), id: "48".into(), ..stop.clone() });
    world.hear(&Inbound { by_person: false, id: "49".into(), ..stop.clone() });
    world.hear(&Inbound { channel: Channel::Discord, ..stop.clone() });
    world.hear(&Inbound { reported: true, ..stop.clone() });
    assert!(silenced(&mut world).is_empty());

    // Nor does a report use up the id of the real one.
    world.hear(&stop);
    world.hear(&Inbound { author: "7002".into(), ..world.says("51", "RESUME") });
    assert_eq!(silenced(&mut world), ALL);
    assert_eq!(
        world.post("dev", &Message { chat: Chat::shared("-2"), ..message("Elsewhere.") }),
        "sent"
    );
}

#[test]
fn an_order_that_is_handed_over_late_does_not_undo_a_later_one() {
    let mut world = world();
    let (unseen, stop) =
        (world.says("49", "FULL STOP dev"), world.after(5).says("50", "FULL STOP"));
    world.hand("lead", &stop);
    world.person(&["lead"], "RESUME");
    world.after(7200).hand("dev", &unseen);
    world.hand("dev", &stop);
    assert!(silenced(&mut world).is_empty());
}

#[test]
fn the_words_are_the_operators_own_and_hold_in_observe_mode() {
    let rules = "mode = 'observe'\n[operator]\nids = ['telegram:7001']\nstop = ['Ruhe']\nresume = ['weiter']";
    let mut world = World::new(rules);
    world.person(&["dev"], "FULL STOP");
    assert!(silenced(&mut world).is_empty());
    world.person(&["dev"], "RUHE!");
    assert_eq!(silenced(&mut world), ALL);
    world.person(&["dev"], "Weiter");
    assert!(silenced(&mut world).is_empty());
}

/// Each host hears its orders, the first at second 0. Then the second rejoins the first.
fn after_rejoining(first: &[(u64, &str)], second: &[(u64, &str)]) -> Vec<&'static str> {
    let [mut shared, late] = [first, second].map(|orders| {
        let mut host = world();
        for (second, text) in orders {
            let written = Some(host.now + std::time::Duration::from_secs(*second));
            host.hear(&Inbound { written, ..host.says(&format!("{second} {text}"), text) });
        }
        host
    });
    for (scope, records) in late.scopes {
        for (key, ours) in records {
            let held = shared.scopes.entry(scope).or_default().entry(key).or_insert(ours.clone());
            if let Some(both) = conflict::merge(key, held.borrowed(), ours.borrowed()) {
                assert_eq!(
                    conflict::merge(key, both.borrowed(), ours.borrowed()),
                    None,
                    "it must come to rest"
                );
                *held = both;
            }
        }
    }
    silenced(&mut shared)
}

#[test]
fn hosts_that_were_apart_keep_the_orders_of_both_whichever_rejoins_first() {
    type Orders<'a> = &'a [(u64, &'a str)];
    let cases: [(Orders, Orders, &[&str]); 6] = [
        (&[(0, "RESUME")], &[(1, "FULL STOP")], ALL),
        (&[(1, "RESUME")], &[(0, "FULL STOP")], &[]),
        (&[(0, "FULL STOP dev")], &[(1, "FULL STOP lead")], &["dev", "lead"]),
        (&[(1, "RESUME dev")], &[(0, "FULL STOP")], &["lead", "unlisted"]),
        (&[(0, "RESUME")], &[(0, "FULL STOP")], ALL),
        (&[(0, "FULL STOP")], &[(1, "RESUME dev lead")], &["unlisted"]),
    ];
    for (one, other, expected) in cases {
        assert_eq!(after_rejoining(one, other), expected, "{one:?} then {other:?}");
        assert_eq!(after_rejoining(other, one), expected, "{other:?} then {one:?}");
    }
    assert!(after_rejoining(&[(0, "FULL STOP"), (0, "RESUME")], &[(0, "FULL STOP")]).is_empty());
}
