use std::collections::HashMap;

use super::*;
use crate::ledger::{Entry, transact};

#[derive(Default)]
struct Store(HashMap<Key, Entry>);

impl Store {
    fn limit(&mut self, at: u64, request: &Request, ms: u64) {
        let pause = Pause { wait: Duration::from_millis(ms), was_taken: false, extent: None };
        transact(&mut self.0, Time(at), |ledger| request.note(pause, ledger));
    }

    /// With three seconds of patience from its arrival.
    fn enter(&mut self, at: u64, request: &Request) -> Step {
        let give_up = Some(request.arrived + Duration::from_secs(3));
        transact(&mut self.0, Time(at), |ledger| request.enter(give_up, ledger))
    }

    fn leave(&mut self, at: u64, request: &Request) {
        transact(&mut self.0, Time(at), |ledger| request.leave(ledger));
    }
}

/// Its time of arrival is its id too.
fn send(arrived: u64, bot: &str, chat: &str) -> Request {
    let [bot, method, chat] = [bot, "send", chat].map(str::to_owned);
    let scopes = Scopes { bot, method, chat, usual: Extent::Chat, wider: Some(Extent::Bot) };
    Request::new(arrived, Time(arrived), "telegram", &scopes, &Keyer::new([7; 32]))
}

fn refused(ms: u64, extent: Extent) -> Step {
    Step::Refuse(Remaining { wait: Duration::from_millis(ms), extent })
}

#[test]
fn a_penalty_covers_its_scope_until_it_ends_and_is_never_shortened() {
    let mut store = Store::default();
    store.limit(0, &send(0, "a", "1"), 50_000);
    store.limit(0, &send(0, "a", "1"), 1000);
    assert_eq!(store.enter(10_000, &send(10_000, "a", "1")), refused(40_000, Extent::Chat));
    assert_eq!(store.enter(10_000, &send(10_000, "a", "2")), Step::Go);
    assert_eq!(store.enter(10_000, &send(10_000, "b", "1")), Step::Go);
    assert_eq!(store.enter(50_001, &send(50_001, "a", "1")), Step::Go);
    assert!(!transact(&mut store.0, Time(50_001), |ledger| Penalties::exist(ledger)));
}

#[test]
fn three_seconds_are_waited_out_and_no_more() {
    let mut store = Store::default();
    store.limit(0, &send(0, "a", "1"), 3001);
    assert_eq!(store.enter(0, &send(0, "a", "1")), refused(3001, Extent::Chat));
    assert_eq!(store.enter(1, &send(1, "a", "1")), Step::Wait(Duration::from_millis(3001)));
}

#[test]
fn requests_go_in_order_of_arrival_each_once_the_last_is_answered() {
    let mut store = Store::default();
    let [first, second, third] = [1, 2, 1100].map(|arrived| send(arrived, "a", "1"));
    store.limit(10, &first, 1000);
    for request in [&second, &first] {
        assert!(matches!(store.enter(10, request), Step::Wait(_)));
    }
    let mut queue = vec![&third, &second, &first];
    while let Some(next) = queue.pop() {
        assert!(queue.iter().all(|later| matches!(store.enter(1100, later), Step::Wait(_))));
        assert_eq!(store.enter(1100, next), Step::Go);
        assert!(queue.iter().all(|later| matches!(store.enter(1100, later), Step::Wait(_))));
        store.leave(1100, next);
    }
    assert!(store.0.is_empty());
}

#[test]
fn the_place_of_a_dead_host_lapses_before_those_behind_it_give_up() {
    let mut store = Store::default();
    let [dead, next] = [0, 5].map(|arrived| send(arrived, "a", "1"));
    store.limit(0, &dead, 3000);
    store.enter(0, &dead);
    for at in [5, 3001, 4000, 4999] {
        assert!(matches!(store.enter(at, &next), Step::Wait(_)), "{at}");
    }
    assert_eq!(store.enter(5200, &next), Step::Go);
}

#[test]
fn a_request_that_is_still_behind_when_its_time_is_up_is_refused() {
    let mut store = Store::default();
    let [slow, next] = [0, 5].map(|arrived| send(arrived, "a", "1"));
    store.limit(0, &slow, 3000);
    store.enter(0, &slow);
    assert_eq!(store.enter(4900, &slow), Step::Go);
    assert_eq!(store.enter(5005, &next), refused(1000, Extent::Chat));
}

#[test]
fn penalties_that_end_together_in_three_chats_are_the_whole_bots() {
    for (apart, expected) in [(0, refused(45_000, Extent::Bot)), (2000, Step::Go)] {
        let mut store = Store::default();
        for chat in 1..=3 {
            assert_eq!(store.enter(chat, &send(chat, "a", "other")), Step::Go);
            let (at, end) = (chat * 1000, 50_000 + chat * apart);
            store.limit(at, &send(at, "a", &chat.to_string()), end - at);
        }
        assert_eq!(store.enter(5000, &send(5000, "a", "other")), expected);
        assert_eq!(store.enter(5000, &send(5000, "b", "other")), Step::Go);
    }
}

#[test]
fn waits_queues_and_penalties_are_capped() {
    let mut store = Store::default();
    store.limit(0, &send(0, "a", "1"), u64::MAX);
    for bot in 0..2 * MOST_PENALTIES {
        store.limit(0, &send(0, &bot.to_string(), "1"), 2000);
    }
    assert_eq!(store.enter(0, &send(0, "a", "1")), refused(86_400_000, Extent::Chat));
    assert!(store.0.values().all(|entry| entry.value.len() < 32 * MOST_PENALTIES));

    store.limit(0, &send(0, "b", "1"), 3000);
    let steps = (0..100).map(|at| store.enter(at, &send(at, "b", "1")));
    assert_eq!(steps.filter(|step| matches!(step, Step::Wait(_))).count(), MOST_IN_A_QUEUE);
}
