//! The operator's "FULL STOP" and "RESUME" in a chat.

use serde::{Deserialize, Serialize};

use super::{AGENTS, include};
use crate::Time;
use crate::conversation::Observation;
use crate::conversation::scope::Digest;
use crate::ledger::{Keyer, Kind, Ledger, Record, Slot};

/// An order that has just taken effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Order {
    pub stops: bool,
    pub whom: Vec<OrderTarget>,
}

/// One agent, known by a hash of its name, or all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OrderTarget(Digest);

impl OrderTarget {
    pub const ALL: Self = Self(Digest::NONE);

    pub fn agent(name: &str, keyer: &Keyer) -> Self {
        Self(Digest::of(keyer, [name.as_bytes()]))
    }
}

/// A stop that is in force.
pub struct Stop {
    pub whom: OrderTarget,
    /// Those that have been resumed by name.
    pub except: Vec<OrderTarget>,
    pub since: Time,
}

/// A chat's orders. Agents receive them at different times, so the one written last wins.
#[derive(Default, Deserialize, Serialize)]
pub struct Orders {
    given: Vec<Given>,
    /// The message ids of recent orders, to tell apart those written in the same second.
    taken: Vec<Digest>,
}

impl Record for Orders {
    const KIND: Kind = Kind::Orders;

    fn if_unreadable() -> Option<Self> {
        let all = Given { side: Digest::NONE, agent: Digest::NONE, stops: true, written: Time(0) };
        Some(Self { given: vec![all], taken: Vec::new() })
    }
}

/// For `side` and `agent`, `NONE` is all.
#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
struct Given {
    side: Digest,
    agent: Digest,
    stops: bool,
    written: Time,
}

impl Observation<'_> {
    /// Applies the order in this message, if it is from the operator and changes anything.
    pub fn obey(&self, ledger: &mut Ledger<'_>) -> Option<Order> {
        if !self.is_operators() {
            return None;
        }
        let (inbound, context) = (self.inbound, self.context());
        let roster = context.roster_for(inbound, self.agent, ledger);
        let (stops, mut agents) = context.order(inbound.text.raw(), &roster)?;
        let (side, id) = (self.scope.side, self.scope.message_id(&inbound.id));
        let written = inbound.written.unwrap_or(ledger.now());
        let mut orders = Orders::read(ledger);
        if !inbound.id.is_empty() && orders.taken.contains(&id) {
            return None;
        }
        include(&mut orders.taken, id, AGENTS);

        if agents.is_empty() {
            agents.push(Digest::NONE);
        }
        agents.retain(|&agent| orders.give(Given { side, agent, stops, written }));
        ledger.put(Slot::sole(), &orders, Time(u64::MAX));
        (!agents.is_empty())
            .then(|| Order { stops, whom: agents.into_iter().map(OrderTarget).collect() })
    }
}

pub(in crate::conversation) fn is_stopped(
    ledger: &Ledger<'_>,
    side: Digest,
    agent: Digest,
) -> bool {
    let own = Orders::read(ledger).given.into_iter().filter(|order| order.covers(side, agent));
    own.max_by_key(|order| order.written).is_some_and(|order| order.stops)
}

impl Stop {
    /// Those of the ledger's chat.
    pub fn all(ledger: &Ledger<'_>) -> Vec<Self> {
        let Orders { given, .. } = Orders::read(ledger);
        let describe = |stop: &Given| {
            let lifts = |it: &&Given| {
                !it.stops && it.written >= stop.written && stop.covers(it.side, it.agent)
            };
            let except = given.iter().filter(lifts).map(|it| OrderTarget(it.agent)).collect();
            Self { whom: OrderTarget(stop.agent), except, since: stop.written }
        };
        given.iter().filter(|order| order.stops).map(describe).collect()
    }
}

impl Orders {
    pub(super) fn read(ledger: &Ledger<'_>) -> Self {
        ledger.get(Slot::sole()).unwrap_or_default()
    }

    pub fn add_to(&self, ledger: &mut Ledger<'_>) {
        if let Some(both) = Self::read(ledger).merged_with(self) {
            ledger.put(Slot::sole(), &both, Time(u64::MAX));
        }
    }

    /// With each agent as `rekey` gives it. Where a hash cannot be made anew, a stop covers all
    /// and a resume is left out, so that no stop is lifted.
    pub(super) fn rekeyed(self, rekey: impl Fn(OrderTarget) -> Option<OrderTarget>) -> Self {
        let anew = |order: &Given| {
            let agent = if order.agent == Digest::NONE {
                Some(OrderTarget::ALL)
            } else {
                rekey(OrderTarget(order.agent))
            };
            let is_exact = agent.is_some() && order.side == Digest::NONE;
            let (side, OrderTarget(agent)) = (Digest::NONE, agent.unwrap_or(OrderTarget::ALL));
            (order.stops || is_exact).then_some(Given { side, agent, ..*order })
        };
        Self { given: self.given.iter().filter_map(anew).collect(), taken: Vec::new() }
    }

    /// With those that another host took meanwhile. `None` if they change nothing.
    pub(crate) fn merged_with(mut self, other: &Self) -> Option<Self> {
        let is_ahead = other.taken.iter().any(|id| !self.taken.contains(id));
        // Which of two within one second came last cannot be told here, so a stop holds.
        let loses_tie = |order: &&Given| {
            !(order.stops && is_ahead) && self.given.iter().any(|it| it.written == order.written)
        };
        let mut news: Vec<Given> =
            other.given.iter().filter(|it| !loses_tie(it)).copied().collect();
        news.retain(|order| self.give(*order));
        other.taken.iter().for_each(|id| include(&mut self.taken, *id, AGENTS));
        (!news.is_empty()).then_some(self)
    }

    /// False if it holds already, or a later one has overtaken it.
    fn give(&mut self, order: Given) -> bool {
        let Given { side, agent, written, .. } = order;
        let is_replaced = |it: &Given| it.written <= written && order.covers(it.side, it.agent);
        if self.given.iter().any(|it| it.written > written && it.covers(side, agent))
            || self.given.iter().filter(|it| is_replaced(it)).eq([&order])
        {
            return false;
        }
        self.given.retain(|it| !is_replaced(it));
        self.given.push(order);
        true
    }
}

impl Given {
    fn covers(&self, side: Digest, agent: Digest) -> bool {
        [Digest::NONE, side].contains(&self.side) && [Digest::NONE, agent].contains(&self.agent)
    }
}
