//! Reconciles the copy with Redis, while traffic goes on without it.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::try_join_all;
use outwarden_rules::ledger::{Change, Key};
use outwarden_rules::reunion;
use redis::RedisResult;

use super::link::Link;
use super::{BATCH, PRIVATE, Shared};

impl Shared {
    /// `forgot` says that Redis has lost records, so that the copy should refill it.
    pub(super) async fn rejoin(&self, link: &Arc<Link>, forgot: bool) -> RedisResult<()> {
        let mut records = self.copy.find(|_, _| true);
        records.retain(|(scope, _)| *scope != PRIVATE);
        let refill = records.iter().filter(|(_, key)| forgot || reunion::is_lasting(*key));
        let mut offers: HashSet<_> = refill.copied().collect();
        offers.extend(self.unshared.lock().keys());
        self.offer(link, Vec::from_iter(offers), forgot).await?;
        self.load(link, HashSet::from_iter(records)).await?;

        let _alone = self.deciding.write().await;
        let rest = self.unshared.lock().keys().copied().collect();
        self.offer(link, rest, false).await?;
        *self.link.lock() = Ok(link.clone());
        self.copy.ring_all();
        Ok(())
    }

    async fn offer(&self, link: &Link, records: Vec<(Key, Key)>, forgot: bool) -> RedisResult<()> {
        for batch in records.chunks(BATCH) {
            try_join_all(batch.iter().map(|record| self.offer_one(link, *record, forgot))).await?;
        }
        Ok(())
    }

    /// Where another host has changed the record too, that change stands.
    async fn offer_one(&self, link: &Link, record: (Key, Key), forgot: bool) -> RedisResult<()> {
        let (scope, key) = record;
        let bases = self.unshared.lock().get(&record).cloned();
        let ours = Change { key, entry: self.copy.get(scope, key) };
        let mut held = link.restore(scope, &ours, bases.as_deref().unwrap_or_default()).await?;

        // But the operator's word may not be lost, whichever host heard it.
        while let (Some(shared), Some(own)) = (&held, &ours.entry)
            && let Some(both) = reunion::merge(key, shared, own, forgot || bases.is_some())
        {
            held = link.restore(scope, &Change { key, entry: Some(both) }, held.as_slice()).await?;
        }

        let mut unshared = self.unshared.lock();
        if self.copy.get(scope, key) == ours.entry {
            unshared.remove(&record);
            self.copy.set(scope, [Change { key, entry: held }], |_, _| true);
        } else {
            unshared.entry(record).or_default().extend(ours.entry);
        }
        if bases.is_some() {
            self.keep_unshared(key, &unshared);
        }
        Ok(())
    }

    /// Takes in all that Redis holds, and drops those of `ours` that it does not.
    async fn load(&self, link: &Link, mut ours: HashSet<(Key, Key)>) -> RedisResult<()> {
        let mut cursor = 0;
        loop {
            for (scope, change) in link.page(&mut cursor).await? {
                ours.remove(&(scope, change.key));
                self.take_in(scope, [change]);
            }
            if cursor == 0 {
                break;
            }
        }
        ours.into_iter()
            .for_each(|(scope, key)| self.take_in(scope, [Change { key, entry: None }]));
        Ok(())
    }
}
