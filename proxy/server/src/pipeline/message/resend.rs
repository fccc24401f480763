//! A retry that was refused because the first try may have arrived. It waits for the operator.

use outwarden_rules::conversation::{Approval, Retry};

use super::{Post, Request};
use crate::approvals::Pending;
use crate::now;

pub(super) struct Resend {
    pub(super) retry: Retry,
    pub(super) pending: Pending,
}

impl Post {
    /// Sends the request after all if the operator approves, under the rules in force by then.
    pub(super) async fn resend(
        &mut self,
        request: &Request,
        Resend { retry, mut pending }: Resend,
    ) {
        let proxy = self.exchange.connection.proxy.clone();
        let needless = async {
            loop {
                let changed = proxy.store.changed(retry.scope);
                if proxy.store.glance(retry.scope, now(), |ledger| retry.is_needless(ledger)) {
                    break;
                }
                changed.await;
            }
        };
        let answer = tokio::select! {
            answer = proxy.answer_to(&mut pending) => answer,
            () = needless => return proxy.approvals.withdraw(retry.key),
        };
        match answer {
            Some(true) if proxy.approvals.take(retry.key, None) => {
                self.exchange.config = proxy.config.load_full();
                self.guard(request, Approval::Resend).await;
            }
            Some(_) => {}
            None => tracing::warn!(
                "a retry from {} was not approved in time, and its first try may not have arrived",
                self.exchange.agent
            ),
        }
    }
}
