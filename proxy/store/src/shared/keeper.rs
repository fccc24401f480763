//! Keeps a host joined: it hears the news, says that it is alive, and comes back after a loss.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use futures_util::StreamExt;
use outwarden_rules::Time;
use outwarden_rules::ledger::Entry;
use redis::aio::PubSubStream;
use redis::{ErrorKind, RedisError, RedisResult};
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::link::{Beat, Link};
use super::{FINGERPRINT_KEY, JoinError, PRIVATE, Shared, Sharing, format, late};
use crate::embedded::Embedded;

pub(crate) struct Keeper {
    shared: Arc<Shared>,
    /// When the fingerprint key was made, if Redis has ever held it.
    key_made: Option<Time>,
    last_beat: Option<Time>,
    /// Redis has lost records, and the copy has not refilled it yet.
    forgot: bool,
}

type Joined = (Arc<Link>, PubSubStream);

impl Keeper {
    /// A Redis that cannot be reached is no reason not to start, but a wrong password is.
    pub(crate) async fn start(
        copy: Arc<Embedded>,
        settings: Sharing,
        now: Time,
    ) -> Result<(Arc<Shared>, AbortOnDropHandle<()>), JoinError> {
        let shared = Arc::new(Shared::new(copy, settings, now)?);
        let mut keeper =
            Self { shared: shared.clone(), key_made: None, last_beat: None, forgot: false };
        keeper.adopt(
            shared.copy.get(PRIVATE, FINGERPRINT_KEY).and_then(|kept| format::entry(&kept.value)),
        );

        let joined = keeper.join().await;
        match &joined {
            Err(cause) if is_refusal(cause) => {
                return Err(JoinError::Refused(shared.address().to_string()));
            }
            Err(cause) => shared.raise_alarm(cause),
            Ok(_) => {}
        }
        Ok((shared, AbortOnDropHandle::new(tokio::spawn(keeper.run(joined.ok())))))
    }

    async fn run(mut self, mut joined: Option<Joined>) {
        let shared = self.shared.clone();
        loop {
            if let Some((link, mut news)) = joined {
                let given_up = async {
                    while shared.link().is_some() {
                        shared.broken.notified().await;
                    }
                };
                tokio::select! {
                    biased;
                    () = given_up => {}
                    cause = self.keep_beating(&link) => shared.lose(&link, &cause),
                    cause = hear(&shared, &mut news) => shared.lose(&link, &cause),
                }
                // The last commits before the loss may still be waiting to be read.
                let _ = timeout(shared.settings.timing.beat / 10, hear(&shared, &mut news)).await;
            }
            sleep(shared.settings.timing.beat).await;
            joined = self.join().await.ok();
            if joined.is_some() {
                tracing::info!("rejoined the store at {}", shared.address());
            }
        }
    }

    async fn join(&mut self) -> RedisResult<Joined> {
        let shared = self.shared.clone();
        let joining = async {
            let (link, news) =
                Link::open(shared.address(), shared.host, shared.settings.timing.answer).await?;
            let link = Arc::new(link);
            self.beat(&link).await?;
            shared.rejoin(&link, self.forgot).await?;
            self.forgot = false;
            Ok((link, news))
        };
        joining.await.inspect_err(|cause: &RedisError| *shared.link.lock() = Err(cause.to_string()))
    }

    async fn keep_beating(&mut self, link: &Link) -> RedisError {
        let (timing, joined) = (self.shared.settings.timing, Instant::now());
        loop {
            let Beat { now, hosts, .. } = match self.beat(link).await {
                Ok(_) if self.forgot => return io::Error::other("it has been emptied").into(),
                Ok(beat) => beat,
                Err(cause) => return cause,
            };
            // After a loss every host looks silent, until it has had time to come back.
            if joined.elapsed() > timing.gone {
                let silent = hosts.into_iter().filter(|(_, at)| now.since(*at) > timing.gone);
                let mut gone: Vec<_> = silent.map(|(host, _)| host).collect();
                gone.sort_by_key(|host| host.0);
                self.shared.gone.send_if_modified(|old| std::mem::replace(old, gone) != *old);
            }
            sleep(timing.beat).await;
        }
    }

    async fn beat(&mut self, link: &Link) -> RedisResult<Beat> {
        let asked = Instant::now();
        let mut beat = link.beat(self.key_made, &self.shared.keyer.secret()).await?;
        self.shared.clock.correct(beat.now, asked);
        // An older beat than the last shows a Redis that has gone back to a snapshot.
        self.forgot |= beat.was_empty || self.last_beat.is_some_and(|last| beat.before < last);
        self.last_beat = Some(beat.now);
        self.adopt(beat.key.take());
        Ok(beat)
    }

    fn adopt(&mut self, key: Option<Entry>) {
        if let Some(key) = key
            && let Ok(secret) = (*key.value).try_into()
        {
            self.key_made = Some(key.expires);
            self.shared.keyer.replace(secret);
            self.shared.keep_private(FINGERPRINT_KEY, &format::value(Some(&key)));
        }
    }
}

/// Every beat is news too, so silence means that the subscription is broken.
async fn hear(shared: &Shared, news: &mut PubSubStream) -> RedisError {
    let timing = shared.settings.timing;
    loop {
        match timeout(timing.beat + 2 * timing.answer, news.next()).await {
            Ok(Some(message)) => {
                if let Some((scope, changes)) = format::read_news(message.get_payload_bytes()) {
                    shared.take_in(scope, changes);
                }
            }
            Ok(None) => return io::Error::other("it closed the connection").into(),
            Err(_) => return late(),
        }
    }
}

fn is_refusal(error: &RedisError) -> bool {
    error.kind() == ErrorKind::AuthenticationFailed
        || matches!(error.code(), Some("NOAUTH" | "WRONGPASS"))
        // As the library reports it when it chooses a database.
        || error.detail().is_some_and(|detail| detail.contains("Authentication required"))
}
