//! `/v1/deliberations`. The decisions are in `outwarden_rules::deliberation`. Who may ask for them,
//! and the waiting, are here.

mod texts;
mod view;

use std::cmp::Reverse;

use http::{Method, StatusCode};
use outwarden_rules::Time;
use outwarden_rules::deliberation::{Deliberation, Forum, Proposal, Refusal};
use outwarden_rules::file::Room;
use outwarden_rules::ledger::Ledger;
use serde_json::{Value, json};

use self::texts::Texts;
use super::params::Params;
use super::wait::Wait;
use super::{Call, rooms};
use crate::failure::Failure;
use crate::limits::DELIBERATION_POLL;

/// Serves `route`, which is what follows `/v1/deliberations`.
pub(super) async fn serve(
    call: &Call,
    method: &Method,
    route: &str,
    params: &Params,
) -> Result<Value, Failure> {
    let participant = |room| Participant::take(call, room);
    let parts: Vec<_> = route.trim_end_matches('/').split('/').collect();
    Ok(match (method, parts.as_slice()) {
        (&Method::GET, [""]) => {
            let rooms = call.config.rules.rooms();
            list(rooms.filter_map(|room| participant(&room.name).ok()).collect()).await?
        }
        (&Method::GET, ["", room]) => list(vec![participant(room)?]).await?,
        (&Method::POST, ["", room]) => participant(room)?.open(params).await?,
        (&Method::GET, ["", room, id]) => participant(room)?.show(number(id)?, params).await?,
        (&Method::POST, ["", room, id]) => participant(room)?.say(number(id)?, params).await?,
        (&Method::GET, ["", room, id, "notes"]) => participant(room)?.notes(number(id)?).await?,
        _ => return Err(Failure::NoSuchRoute),
    })
}

async fn list(participants: Vec<Participant<'_>>) -> Result<Value, Failure> {
    let mut all = Vec::new();
    for participant in &participants {
        let (kept, now) = participant.decide(|forum, ledger| forum.list(ledger)).await?;
        let summary =
            |kept| view::summary(kept, &participant.room.name, &participant.call.agent, now);
        all.extend(kept.iter().map(|kept| (kept.opened, summary(kept))));
    }
    all.sort_by_key(|(opened, _)| Reverse(*opened));
    Ok(json!({ "deliberations": all.into_iter().map(|(_, one)| one).collect::<Vec<_>>() }))
}

/// A caller in a room where it may deliberate.
struct Participant<'a> {
    call: &'a Call,
    room: &'a Room,
    /// The room's agents. If empty, any agent may take part.
    members: Vec<String>,
}

impl<'a> Participant<'a> {
    fn take(call: &'a Call, room: &str) -> Result<Self, Failure> {
        let rules = &call.config.rules;
        let room = rules.room(room).ok_or(Failure::UnknownRoom)?;
        let members = rules.members(room);
        if !members.is_empty() && !members.contains(&call.agent) {
            return Err(Failure::NotOfThisRoom);
        }
        Ok(Self { call, room, members })
    }

    async fn open(&self, params: &Params) -> Result<Value, Failure> {
        let texts = self.texts(params);
        let (question, options) = (texts.question()?, texts.options()?);
        let proposal = Proposal {
            opener: &self.call.agent,
            question: &question,
            options: &options,
            seats: &self.members,
            order: &texts.policy.turn.order,
            times: texts.policy.deliberation,
        };
        self.speak(|forum, ledger| forum.open(ledger, proposal)).await
    }

    async fn say(&self, number: Option<u64>, params: &Params) -> Result<Value, Failure> {
        let texts = self.texts(params);
        let (choice, text) = (texts.choice()?, texts.text()?);
        self.speak(|forum, ledger| forum.say(ledger, number, &self.call.agent, (&choice, &text)))
            .await
    }

    async fn show(&self, mut number: Option<u64>, params: &Params) -> Result<Value, Failure> {
        let Call { api, agent, .. } = self.call;
        let until =
            params.get("until", "turn, end or open", |it| it.parse().ok())?.unwrap_or(Until::Turn);
        let mut wait = Wait::new(params)?;
        loop {
            let changed = api.storage.store.changed(self.forum().scope());
            let (found, now) = self.decide(|forum, ledger| forum.read(ledger, number)).await?;
            let has_come = match (until, &found) {
                (Until::Open, None) => number.is_some(),
                (Until::Open, Some(found)) => number.is_some() || found.end.is_none(),
                (_, None) => true,
                (Until::Turn, Some(found)) => found.end.is_some() || found.may_speak(agent),
                (Until::End, Some(found)) => found.end.is_some(),
            };
            if has_come || wait.is_over() {
                return Ok(self.answer(&found.ok_or(Refusal::NoSuch)?, now).await);
            }

            let mut pause = DELIBERATION_POLL;
            if let Some(open) = found.filter(|found| found.end.is_none()) {
                // Keep waiting for this one, even if a newer one opens meanwhile.
                (number, pause) = (Some(open.number), pause.min(open.round_ends.since(now)));
            }
            wait.pause(self.call, changed, pause).await?;
        }
    }

    async fn notes(&self, number: Option<u64>) -> Result<Value, Failure> {
        let (found, _) = self.decide(|forum, ledger| forum.read(ledger, number)).await?;
        let found = found.ok_or(Refusal::NoSuch)?;
        let markdown = found.notes(&self.room.name).ok_or(Refusal::Busy(found.number))?;
        let file = self.call.api.deliberations.save_notes(&self.room.name, &found).await;
        Ok(json!({ "file": file, "markdown": markdown }))
    }

    async fn speak(
        &self,
        decision: impl Fn(Forum, &mut Ledger<'_>) -> Result<Deliberation, Refusal>,
    ) -> Result<Value, Failure> {
        let Call { api, agent, .. } = self.call;
        let is_stopped =
            || rooms::read(self.call, self.room, |room, ledger| room.is_stopped(ledger));
        if api.guard.steering.is_halted(agent) || is_stopped().await? == Some(true) {
            return Err(Failure::Halted);
        }
        let (decided, now) = self.decide(decision).await?;
        Ok(self.answer(&decided?, now).await)
    }

    /// First announces any start or end, in a task that survives if the caller disconnects.
    async fn answer(&self, deliberation: &Deliberation, now: Time) -> Value {
        let (api, room) = (self.call.api.clone(), self.room.name.clone());
        let announce = async move { api.deliberations.announce(&room).await };
        let _ =
            tokio::time::timeout(DELIBERATION_POLL, self.call.api.shutdown.spawn(announce)).await;
        view::whole(deliberation, &self.room.name, &self.call.agent, now)
    }

    /// Also returns the store's time, which deadlines are measured in.
    async fn decide<T>(
        &self,
        decision: impl Fn(Forum, &mut Ledger<'_>) -> T,
    ) -> Result<(T, Time), Failure> {
        let forum = self.forum();
        let timed = |ledger: &mut Ledger<'_>| (decision(forum, ledger), ledger.now());
        Ok(self.call.api.storage.transact(forum.scope(), timed).await?)
    }

    fn forum(&self) -> Forum {
        Forum::new(&self.call.api.storage.keyer, &self.room.name)
    }

    fn texts(&self, params: &'a Params) -> Texts<'a> {
        let Call { config, agent, .. } = self.call;
        Texts { params, config, policy: config.rules.room_policy(agent, self.room) }
    }
}

/// What a wait is for.
#[derive(Clone, Copy, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
enum Until {
    /// The caller may speak, or it has ended.
    Turn,
    End,
    Open,
}

fn number(id: &str) -> Result<Option<u64>, Failure> {
    let wrong = |_| Failure::BadApiCall("Name a deliberation by its number, or `latest`.".into());
    (id != "latest").then(|| id.parse().map_err(wrong)).transpose()
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal {
            Refusal::NoSuch => StatusCode::NOT_FOUND,
            Refusal::NoOption => StatusCode::BAD_REQUEST,
            _ => StatusCode::CONFLICT,
        };
        Self::Deliberation(status, refusal.to_string())
    }
}
