//! Sends the parts of a split message, in order and at the channel's pace.

use outwarden_rules::checks::Split;
use outwarden_rules::conversation::{Intent, PartState, Plan};
use outwarden_rules::{Outcome, Receipt, Verdict};
use outwarden_wire::{Amendment, Part, Pause};
use tokio::time::{Instant, sleep};

use super::client::{ChannelClient, Delivery};
use crate::failure::Failure;
use crate::guard::Unwritable;
use crate::limits;
use crate::pipeline::Exchange;

/// Stops at the first part that fails, whose response the caller then gets.
pub(super) async fn deliver(
    client: ChannelClient<'_>,
    whole: Amendment<'_>,
    split: &Split,
    intent: &Intent<'_>,
    plan: &Plan,
) -> Result<Delivery, Unwritable> {
    let Exchange { pipeline, agent, .. } = client.exchange;
    let note = async |index, state: &PartState| {
        let _ = pipeline
            .storage
            .transact_degraded(intent.scope(), |it| intent.note_part(plan, index, state, it))
            .await;
    };
    let count = split.parts.len();
    let amendments = split.parts.iter().enumerate().map(|(index, content)| Amendment {
        part: Some(Part { text: split.text, content, index, count }),
        ..whole
    });
    // All are written before any is sent, so that one that cannot be leaves nothing behind.
    let requests = amendments.map(|part| client.rewritten(&part)).collect::<Result<Vec<_>, _>>()?;
    let main = split.main();

    let give_up = Instant::now() + limits::SPLIT;
    let (mut states, mut main_delivery) = (plan.parts.clone(), None);
    for (index, (head, payload)) in requests.into_iter().enumerate() {
        while states[index] == PartState::Missing {
            let halted = pipeline.guard.steering.recheck(agent, intent).await;
            if let Some(refusal) = halted.as_ref().and_then(Verdict::block) {
                return Ok(client.refuse(refusal));
            }
            note(index, &PartState::Unproven).await;
            let delivery = client.deliver(head.clone(), payload.clone()).await;
            states[index] = match &delivery.outcome {
                Outcome::Delivered(receipt) => PartState::Delivered(receipt.message_id.clone()),
                Outcome::Unknown => return Ok(delivery),
                Outcome::Rejected | Outcome::NotSent | Outcome::Inconclusive => PartState::Missing,
            };
            note(index, &states[index]).await;

            let in_time =
                |pause| Instant::now().checked_add(pause).is_some_and(|then| then < give_up);
            match (&states[index], client.pause(&delivery.response).await) {
                (PartState::Missing, Some(Pause::Retry(pause))) if in_time(pause) => {
                    sleep(pause.max(limits::SHORTEST_PAUSE)).await;
                }
                (PartState::Missing, _) => return Ok(delivery),
                (_, Some(Pause::BeforeNext(pause))) if index + 1 < count && in_time(pause) => {
                    sleep(pause).await
                }
                _ => {}
            }
            main_delivery = if index == main { Some(delivery) } else { main_delivery };
        }
        if index + 1 < count && Instant::now() > give_up {
            return Ok(client.failed(&Failure::SplitTooSlow));
        }
    }

    Ok(match (main_delivery, states.contains(&PartState::Unproven), states.swap_remove(main)) {
        (Some(delivery), false, _) => delivery,
        (None, false, PartState::Delivered(message_id)) => {
            let response = client.accept(intent.chat(), message_id.as_deref());
            Delivery { outcome: Outcome::Delivered(Receipt::of(message_id)), response }
        }
        _ => client.failed(&Failure::PartUnknown),
    })
}
