//! Tools that the provider runs, which can only be stopped in the request.

use std::collections::BTreeMap;

use http::request::Parts;
use http::{Response, StatusCode};
use outwarden_rules::checks::judge_tool_call;
use outwarden_rules::policy::RefusalStyle;
use outwarden_rules::{Door, Finding, Outcome, Receipt, ToolCall, Verdict};
use outwarden_wire::json_response;
use outwarden_wire::model::Format;
use serde_json::json;

use super::request::Document;
use super::{UNREADABLE_REQUEST, refuse_unreadable};
use crate::body::{self, Body, Source};
use crate::failure::Failure;
use crate::payload::Payload;
use crate::pipeline::Exchange;
use crate::pipeline::forward::streamed;
use crate::record::Subject;
use crate::{answer, limits, tool_guard};

/// Far more than a real request offers or opens.
pub(super) const MAX_TOOLS: usize = 64;

pub(super) enum Offers {
    Allowed,
    TakenOut(Finding),
    Refused(Finding),
}

/// Takes the forbidden ones of `tools` out of the request. Offering a tool is not calling it, so the
/// rules judge it and the detectors do not count it.
///
/// Every step of a turn offers the same tools, so only a refusal or the first step is recorded.
pub(super) async fn withdraw(
    exchange: &Exchange,
    (head, document): (&mut Parts, &mut Document<'_>),
    tools: &BTreeMap<String, bool>,
    opens_turn: bool,
) -> Result<Offers, Failure> {
    let mut objections: Vec<_> = (tools.iter())
        .map(|(name, can_go)| (ToolCall::new(name, json!({})), *can_go))
        .filter_map(|(call, can_go)| Some((objection(exchange, &call)?, call, can_go)))
        .collect();
    objections.sort_by_key(|(_, _, can_go)| *can_go);
    let refused = objections.iter().filter(|(verdict, ..)| verdict.refusal().is_some());
    let names: Vec<_> = refused.map(|(_, call, _)| call.name.clone()).collect();
    let is_out =
        names.is_empty() || document.edit(head, move |it| it.without_tools(&names)).await?;

    let mut first = None;
    for (mut verdict, call, can_go) in objections {
        let fate = match (verdict.refusal(), is_out, can_go) {
            (None, ..) => "",
            (_, true, _) => ", so it was taken out",
            (_, false, true) => ", and a signed request cannot be changed, so send it without",
            (_, false, false) => ", and the model or the agent comes with it, so use another",
        };
        for finding in &mut verdict.findings {
            finding.reason = format!(
                "The request lets the model use `{}` with no call that could be checked{fate}. {}",
                call.name, finding.reason
            );
        }
        if opens_turn || !is_out {
            let outcome = verdict.refusal().map_or(Outcome::Unknown, |_| Outcome::NotSent);
            let recorder = &exchange.pipeline.recorder;
            recorder.decision(exchange.caller(), Subject::ToolCall(&call), &verdict, &outcome);
        }
        first = first.or(verdict.refusal().cloned());
    }
    Ok(first.map_or(Offers::Allowed, if is_out { Offers::TakenOut } else { Offers::Refused }))
}

/// For a route that runs one tool. The runtime's call of it was seen, so nobody is asked again.
pub(super) fn block(exchange: &Exchange, name: &str) -> Option<Finding> {
    let call = ToolCall::new(name, json!({}));
    let verdict = objection(exchange, &call)?;
    let finding = verdict.block()?.clone();
    let recorder = &exchange.pipeline.recorder;
    recorder.decision(exchange.caller(), Subject::ToolCall(&call), &verdict, &Outcome::NotSent);
    Some(finding)
}

fn objection(exchange: &Exchange, call: &ToolCall) -> Option<Verdict> {
    let Exchange { pipeline, config, agent, .. } = exchange;
    let halt = pipeline.tool_guard.steering.verdict(agent, RefusalStyle::Error);
    // As a toolset, it is not taken for a runtime's harmless tool of the same name.
    let hosted = ToolCall { toolset: Some(call.name.clone()), ..ToolCall::new("", json!({})) };
    let verdict = halt.unwrap_or_else(|| judge_tool_call(&hosted, config.policy(agent)));
    verdict.objection().is_some().then_some(verdict)
}

/// Codex's search, which is judged as the calls that it makes.
pub(super) async fn search(
    exchange: &Exchange,
    head: Parts,
    body: impl Source,
) -> Result<Response<Body>, Failure> {
    let payload = Payload::receive(body, limits::MODEL_REQUEST, &exchange.account).await?;
    let document = Document::of(exchange, &head.headers, payload).await?;
    let headers = head.headers.clone();
    let asked = document.read(move |it| Some((it.session(&headers), it.searches()))).await;
    let (session, calls) = asked.filter(|(_, calls)| calls.len() <= MAX_TOOLS).unwrap_or_default();
    let judge = exchange.judge(Door::Model, session);
    if calls.is_empty()
        && judge.is_watched()
        && let Some(refusal) =
            refuse_unreadable(&judge, Format::OpenAiResponses, UNREADABLE_REQUEST)
    {
        return Ok(refusal);
    }

    let mut allowed = Vec::new();
    for call in calls {
        let ruling = judge.call(&call).await;
        if let Some(finding) = ruling.verdict.refusal() {
            judge.record(&call, &ruling, &Outcome::NotSent);
            // As the search's result, which the model reads. An error would end Codex's turn.
            let result = json!({"output": tool_guard::sentence(finding)});
            let response = json_response(StatusCode::OK, result.to_string());
            return Ok(answer::by_rule(response, finding).map(body::full));
        }
        allowed.push((call, ruling));
    }
    let response = exchange.forward(head, document.into_payload(), limits::STREAM_IDLE).await;
    let outcome = match &response {
        Ok(response) if response.status().is_success() => Outcome::Delivered(Receipt::default()),
        _ => Outcome::Unknown,
    };
    allowed.iter().for_each(|(call, ruling)| judge.record(call, ruling, &outcome));
    response.map(streamed)
}
