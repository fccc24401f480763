//! Keeps a host joined to Redis: it sends heartbeats, and rejoins after a loss.
//!
//! Redis may come back without some of its records, or with none. So each host first puts back what
//! it wrote, and then waits until the others have. Only then do transactions go on.

use std::sync::Arc;
use std::time::Instant;

use futures_util::future::try_join_all;
use outwarden_rules::Time;
use outwarden_rules::conflict;
use outwarden_rules::halt::Halts;
use outwarden_rules::ledger::{Key, Keyer};
use redis::RedisResult;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::format::{BUCKETS, bucket};
use super::link::{Commit, Link, Peer, Swap, is_resharding};
use super::migrate::Migration;
use super::{Clock, Host, JoinError, Shared, Sharing, State};
use crate::embedded::{Embedded, STRIPES};
use crate::journal::PRIVATE;
use crate::private::{self, Private};

pub(crate) struct Membership {
    shared: Arc<Shared>,
    own_secret: [u8; 32],
    /// What this host tells the others, as [`Peer::synced`].
    synced: Time,
    /// The hosts that were alive before a loss, which an emptied Redis would not list as silent.
    former: Vec<Host>,
}

impl Membership {
    /// A Redis that cannot be reached is no reason not to start, but one that is unfit is.
    pub(crate) async fn start(
        local: Arc<Embedded>,
        settings: Sharing,
        own_secret: [u8; 32],
        now: Time,
    ) -> Result<(Arc<Shared>, AbortOnDropHandle<()>), JoinError> {
        let (host, timing) = (Host::random(), settings.timing);
        let first = match Link::open(&settings.address, host, timing.answer).await {
            first @ (Ok(_) | Err(JoinError::Unreachable(_))) => first,
            Err(unfit) => return Err(unfit),
        };
        let cause = first.as_ref().err().map_or("it is being joined".into(), JoinError::to_string);
        let shared = Arc::new(Shared {
            settings,
            host,
            previous_host: hosts_in(Private::LastHost, &local).pop(),
            keyer: Keyer::new(private::secret(&local, own_secret)),
            clock: Arc::new(Clock::new(now)),
            local,
            state: watch::Sender::new(State::Lost(cause)),
            deciding: Default::default(),
            stripes: (0..STRIPES).map(|_| Default::default()).collect(),
            commits: Default::default(),
            abandoned: Default::default(),
            peers: Default::default(),
            gone: Default::default(),
            pollers: Arc::default(),
        });
        Private::LastHost.set(&shared.local, Some(&host.0.to_le_bytes()));

        let (is_there, mut state) = (first.is_ok(), shared.state.subscribe());
        let membership = Self {
            shared: shared.clone(),
            own_secret,
            synced: Time(0),
            former: Vec::from_iter(shared.previous_host),
        };
        let task = AbortOnDropHandle::new(tokio::spawn(membership.run(first.ok())));
        if is_there {
            // If it takes longer, sends wait and all other traffic need not.
            let _ =
                timeout(timing.answer, state.wait_for(|it| matches!(it, State::Joined(_)))).await;
        }
        Ok((shared, task))
    }

    async fn run(mut self, first: Option<Link>) {
        let shared = self.shared.clone();
        let (address, timing) = (&shared.settings.address, shared.settings.timing);
        let mut link = None;
        if let Some(first) = first {
            match self.join(first, true).await {
                Ok(joined) => link = Some(joined),
                Err(cause) => _ = shared.state.send_replace(State::Lost(cause.to_string())),
            }
        }
        loop {
            if let Some(link) = link {
                let mut state = shared.state.subscribe();
                tokio::select! {
                    _ = async { state.wait_for(|it| !matches!(it, State::Joined(_))).await.is_ok() } => {}
                    Err(cause) = self.keep_alive(&link) => shared.lose(&link, &cause),
                }
            }
            let (cause, seconds) = (shared.loss().unwrap_or_default(), timing.outage.as_secs());
            tracing::error!(
                "lost the store at {address}: {cause}. Sends wait up to {seconds} s for it"
            );
            link = Some(self.rejoin().await);
            tracing::info!("rejoined the store at {address}");
        }
    }

    async fn rejoin(&mut self) -> Arc<Link> {
        let (shared, mut lost, mut is_given_up) = (self.shared.clone(), Instant::now(), false);
        let Sharing { address, refuses, timing } = &shared.settings;
        loop {
            // A try that began in time counts, so an outage of just that length is ridden out.
            let mut is_last_try = lost.elapsed() > timing.outage;
            let joining = async {
                Ok::<_, JoinError>(
                    self.join(Link::open(address, shared.host, timing.answer).await?, false)
                        .await?,
                )
            };
            let cause = match joining.await {
                Ok(link) => return link,
                // Redis is there and has the locks, so going on without it would double messages.
                Err(JoinError::Unreachable(cause)) if is_resharding(&cause) => {
                    (lost, is_last_try) = (Instant::now(), false);
                    cause.to_string()
                }
                Err(cause) => cause.to_string(),
            };
            if is_last_try && !std::mem::replace(&mut is_given_up, true) {
                let meanwhile = if *refuses {
                    "Sends and claims are refused"
                } else {
                    "Locks hold on this host alone"
                };
                tracing::error!(
                    "the store at {address} is still lost: {cause}. {meanwhile} until it is back"
                );
            }
            shared.state.send_replace(if is_given_up {
                State::GivenUp(cause)
            } else {
                State::Lost(cause)
            });
            sleep(timing.heartbeat).await;
        }
    }

    async fn join(&mut self, link: Link, is_first: bool) -> RedisResult<Arc<Link>> {
        let shared = self.shared.clone();
        let mut awaited = hosts_in(Private::Peers, &shared.local);
        self.former.retain(|host| !awaited.contains(host));
        self.former.extend(&awaited);
        let mut marks =
            try_join_all((0..BUCKETS).map(|it| link.join(it, shared.previous_host))).await?;
        if is_first && !marks.contains(&0) {
            // Only this host was away.
            awaited.clear();
        }
        shared.state.send_replace(State::Lost("it is being rejoined".into()));
        drop(shared.deciding.write().await);

        self.synced = Time(0);
        let migration = Migration::find(&link).await?;
        if let Some(migration) = &migration {
            link.heartbeat(self.synced, &migration.key).await?;
            // A journal of that release is only a copy of those keys, and may be behind them.
            marks.iter_mut().for_each(|mark| *mark = (*mark).max(SLACK + 1));
        }
        let (peers, reached) = (self.heartbeat(&link).await?, shared.clock.now());
        let is_restoring = |peer: &&Peer| {
            let is_alive = reached.since(peer.alive) < shared.settings.timing.gone;
            peer.synced == Time(0) && is_alive && Some(peer.host) != shared.previous_host
        };
        awaited.extend(peers.iter().filter(is_restoring).map(|peer| peer.host));
        self.undo_abandoned(&link).await?;
        self.restore(&link, &marks).await?;
        if let Some(migration) = migration {
            self.migrate(&link, migration).await?;
        }
        self.merge_orders(&link).await?;
        self.await_peers(&link, &awaited, reached).await?;

        // Orders that were given here meanwhile did not wait.
        let (_alone, link) = (shared.deciding.write().await, Arc::new(link));
        self.merge_orders(&link).await?;
        shared.state.send_replace(State::Joined(link.clone()));
        Ok(link)
    }

    async fn undo_abandoned(&self, link: &Link) -> RedisResult<()> {
        let commits = self.shared.abandoned.lock().clone();
        let count = commits.len();
        let undo =
            |scope, Swap { key, old, new }| Commit::of(scope, Swap { key, old: new, new: old });
        let each = commits
            .into_iter()
            .flat_map(|it| it.swaps.into_iter().map(move |swap| undo(it.scope, swap)));
        try_join_all(each.map(async |commit| link.commit(&commit).await)).await?;
        self.shared.abandoned.lock().drain(..count);
        Ok(())
    }

    /// Puts back what this host has written since the mark that Redis has for each bucket.
    async fn restore(&mut self, link: &Link, marks: &[u64]) -> RedisResult<()> {
        let shared = self.shared.clone();
        let due = shared.local.find(|scope, key, row| {
            let is_recent = row.stamp.saturating_add(SLACK) >= marks[bucket(scope)];
            row.is_own && is_recent && scope != PRIVATE && !conflict::is_merged(key)
        });
        for batch in due.chunks(BATCH) {
            let row = |&(scope, key)| Some((scope, key, shared.local.row(scope, key)?));
            link.restore(&batch.iter().filter_map(row).collect::<Vec<_>>()).await?;
            self.heartbeat(link).await?;
        }
        link.advance_marks(shared.next_number()).await
    }

    async fn migrate(&mut self, link: &Link, mut migration: Migration) -> RedisResult<()> {
        while let Some(rows) = migration.next(link).await? {
            link.restore(&rows).await?;
            for (scope, key, row) in rows.iter().filter(|(_, key, _)| conflict::is_order(*key)) {
                self.shared.merge(link, (*scope, *key), Some(row.clone())).await?;
            }
            self.heartbeat(link).await?;
        }
        Ok(())
    }

    async fn merge_orders(&self, link: &Link) -> RedisResult<()> {
        let is_due = |key, is_own| conflict::is_order(key) || is_own && conflict::is_merged(key);
        self.merge(link, &self.shared.local.find(|_, key, row| is_due(key, row.is_own))).await
    }

    async fn merge(&self, link: &Link, records: &[(Key, Key)]) -> RedisResult<()> {
        let one = |&(scope, key): &_| {
            self.shared.merge(link, (scope, key), self.shared.local.row(scope, key))
        };
        try_join_all(records.iter().map(one)).await.map(drop)
    }

    /// Waits until each of `hosts` has put its records back since Redis was `reached`, or is gone.
    async fn await_peers(&mut self, link: &Link, hosts: &[Host], reached: Time) -> RedisResult<()> {
        let (timing, started) = (self.shared.settings.timing, Instant::now());
        loop {
            let peers = self.sync(link).await?;
            let now = self.shared.clock.now();
            let is_awaited = |host: &Host| {
                let peer = peers.iter().find(|peer| peer.host == *host);
                let alive = peer.map_or(reached, |peer| peer.alive.max(reached));
                peer.is_none_or(|peer| peer.synced <= reached) && now.since(alive) < timing.gone
            };
            if !hosts.iter().any(is_awaited) || started.elapsed() > 5 * timing.gone {
                return Ok(());
            }
            sleep(timing.heartbeat / 5).await;
        }
    }

    async fn keep_alive(&mut self, link: &Link) -> RedisResult<()> {
        let (shared, joined, mut marked) = (self.shared.clone(), Instant::now(), Instant::now());
        let (timing, secret) = (shared.settings.timing, shared.keyer.secret());
        loop {
            let mut peers = self.sync(link).await?;
            if shared.keyer.secret() != secret {
                return Err(std::io::Error::other("the hosts have an older fingerprint key").into());
            }
            peers.sort_by_key(|peer| peer.host.0);
            let now = shared.clock.now();
            let (alive, silent): (Vec<&Peer>, _) =
                peers.iter().partition(|it| now.since(it.alive) <= timing.gone);
            self.former.retain(|host| {
                alive.iter().all(|peer| peer.host != *host) || Some(*host) == shared.previous_host
            });
            let alive: Vec<u8> = alive.iter().flat_map(|peer| peer.host.0.to_le_bytes()).collect();
            Private::Peers.set(&shared.local, Some(&alive[..]).filter(|ids| !ids.is_empty()));
            // After a loss every host looks silent, until it has had time to come back.
            if joined.elapsed() > timing.gone {
                let gone = silent.iter().map(|peer| peer.host).chain(self.former.clone()).collect();
                shared.gone.send_if_modified(|old| std::mem::replace(old, gone) != *old);
            }
            if marked.elapsed() > 10 * timing.gone {
                link.advance_marks(shared.next_number()).await?;
                marked = Instant::now();
            }
            sleep(timing.heartbeat).await;
        }
    }

    /// Checks that Redis has all that this host wrote, reads the halts, and tells the others so.
    async fn sync(&mut self, link: &Link) -> RedisResult<Vec<Peer>> {
        let now = self.shared.clock.now();
        let orders = conflict::global_orders().map(|key| (Halts::SCOPE, key));
        tokio::try_join!(link.check_marks(), self.merge(link, &orders))?;
        self.synced = now;
        self.heartbeat(link).await
    }

    async fn heartbeat(&mut self, link: &Link) -> RedisResult<Vec<Peer>> {
        let Shared { local, clock, keyer, previous_host, peers, .. } = &*self.shared;
        let (key, asked) = (Private::SharedKey.get(local), Instant::now());
        let answer =
            link.heartbeat(self.synced, key.as_deref().unwrap_or(&self.own_secret)).await?;
        clock.correct(answer.now, asked);
        if key.as_deref() != Some(&answer.key) {
            private::change_key(local, self.own_secret, Some(&answer.key), answer.now);
            keyer.replace(private::secret(local, self.own_secret));
        }
        peers.send_replace(
            answer.peers.iter().filter(|it| Some(it.host) != *previous_host).copied().collect(),
        );
        Ok(answer.peers)
    }
}

fn hosts_in(record: Private, local: &Embedded) -> Vec<Host> {
    let ids = record.get(local).unwrap_or_default();
    ids.as_chunks().0.iter().map(|id| Host(u32::from_le_bytes(*id))).collect()
}

/// How many records are put back in one round.
const BATCH: usize = 4000;
/// A commit reaches Redis at most this many microseconds after its records were stamped.
const SLACK: u64 = 5_000_000;
