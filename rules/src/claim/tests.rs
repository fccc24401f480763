use std::collections::HashMap;

use super::*;
use crate::ledger::{Entry, transact};

const TOPIC: Topic = Topic(Key([7; 16]));
const TTL: Duration = Duration::from_secs(3);
const A: Claimant = Claimant { agent: "a", token: 1 };
const A_AGAIN: Claimant = Claimant { agent: "a", token: 2 };
const B: Claimant = Claimant { agent: "b", token: 3 };
const C: Claimant = Claimant { agent: "c", token: 4 };

#[derive(Default)]
struct World {
    stored: HashMap<Key, Entry>,
    now: Time,
    writes: usize,
}

impl World {
    fn run<T>(&mut self, decide: impl FnOnce(&mut Ledger<'_>) -> T) -> T {
        transact(&mut self.stored, self.now, |ledger| {
            let decision = decide(ledger);
            self.writes += ledger.draft().into_changes().unwrap().len();
            decision
        })
    }

    fn claim(&mut self, claimant: Claimant) -> ClaimStatus {
        self.run(|ledger| TOPIC.claim(ledger, claimant, TTL, false))
    }

    fn wait(&mut self, claimant: Claimant) -> ClaimStatus {
        self.run(|ledger| TOPIC.claim(ledger, claimant, TTL, true))
    }

    fn release(&mut self, by: Claimant, outcome: Option<Ending>) -> Result<(), NotHolder> {
        self.run(|ledger| TOPIC.release(ledger, by.agent, Some(by.token), outcome))
    }

    /// A holds the topic, and B and then C wait for it.
    fn with_a_queue() -> Self {
        let mut world = Self::default();
        for claimant in [A, B, C] {
            world.wait(claimant);
        }
        world
    }
}

fn after(holder: &str, outcome: Ending) -> ClaimStatus {
    ClaimStatus::Granted { previous: Some(Previous { holder: holder.into(), outcome }) }
}

fn refused_for(holder: &str) -> ClaimStatus {
    ClaimStatus::Refused { holder: holder.into() }
}

#[test]
fn one_claim_holds_until_it_expires_even_against_its_own_agent() {
    let mut world = World::default();
    assert_eq!(world.claim(A), ClaimStatus::Granted { previous: None });
    world.now = Time(2999);
    assert_eq!([world.claim(A_AGAIN), world.claim(B)], [refused_for("a"), refused_for("a")]);
    world.now = Time(3000);
    assert_eq!(world.claim(B), ClaimStatus::Granted { previous: None });
}

#[test]
fn only_the_holder_renews_or_releases() {
    let mut world = World::default();
    world.claim(A);
    world.now = Time(2000);
    let held = || Err(NotHolder(Some("a".into())));
    for other in [A_AGAIN, Claimant { agent: "b", ..A }] {
        assert_eq!(world.run(|ledger| TOPIC.renew(ledger, other, TTL)), held());
        assert_eq!(world.release(other, None), held());
    }
    assert_eq!(world.run(|ledger| TOPIC.renew(ledger, A, TTL)), Ok(()));
    world.now = Time(4999);
    assert_eq!(world.run(|ledger| TOPIC.release(ledger, "a", None, None)), Ok(()));
    assert_eq!(world.release(A, None), Err(NotHolder(None)));
    assert!(world.stored.is_empty());
}

#[test]
fn waiters_go_in_order_and_learn_how_the_last_turn_ended() {
    let mut world = World::with_a_queue();
    world.release(A, Some(Ending::Failed)).unwrap();
    assert_eq!(world.claim(A_AGAIN), refused_for("b"));
    assert_eq!(world.wait(C), ClaimStatus::Queued { ask_by: Time(1000) });
    assert_eq!(world.wait(B), after("a", Ending::Failed));
    world.now = Time(2500);
    assert_eq!(world.wait(C), ClaimStatus::Queued { ask_by: Time(3000) });
    world.now = Time(3000);
    assert_eq!(world.wait(C), after("b", Ending::Expired));
}

#[test]
fn a_turn_with_no_work_passes_the_news_on() {
    let mut world = World::with_a_queue();
    world.wait(A_AGAIN);
    world.release(A, Some(Ending::Finished)).unwrap();
    assert_eq!(world.wait(B), after("a", Ending::Finished));
    world.release(B, None).unwrap();
    assert_eq!(world.wait(C), after("a", Ending::Finished));
    world.run(|ledger| TOPIC.abandon(ledger, C.token));
    assert_eq!(world.wait(A_AGAIN), after("a", Ending::Finished));
}

#[test]
fn a_waiter_that_gives_up_or_falls_silent_loses_its_place() {
    let mut world = World::with_a_queue();
    assert_eq!(world.claim(B), refused_for("a"));
    world.release(A, Some(Ending::Failed)).unwrap();
    assert_eq!(world.wait(C), after("a", Ending::Failed));

    let mut world = World::with_a_queue();
    world.now = Time(4999);
    assert!(matches!(world.wait(C), ClaimStatus::Queued { .. }));
    world.now = Time(5000);
    assert_eq!(world.wait(C), after("a", Ending::Expired));
}

#[test]
fn asking_again_at_once_writes_nothing() {
    let mut world = World::with_a_queue();
    world.now = Time(999);
    world.wait(B);
    world.claim(A_AGAIN);
    assert_eq!(world.writes, 3);
}

#[test]
fn the_queue_is_capped() {
    let mut world = World::default();
    for token in 0..=QUEUE as u64 {
        assert_ne!(world.wait(Claimant { agent: "a", token }), ClaimStatus::QueueFull);
    }
    assert_eq!(world.wait(Claimant { agent: "a", token: u64::MAX }), ClaimStatus::QueueFull);
}
