//! `/v1/report`: how a run ended, for the operator's alerts.

use outwarden_rules::alert::Run;
use outwarden_rules::file::is_valid_name;
use serde_json::{Value, json};

use super::Call;
use super::params::Params;
use crate::failure::Failure;

pub(super) async fn report(call: &Call, params: &Params) -> Result<Value, Failure> {
    let outcome = params.get("outcome", "ok, error or empty", |text| text.parse().ok())?;
    let outcome = outcome
        .ok_or_else(|| Failure::BadApiCall("Give an `outcome`: ok, error or empty.".into()))?;
    let job =
        params.get("job", "up to 64 letters, digits, dots, dashes and underscores", |name| {
            is_valid_name(name).then(|| call.config.label(&call.agent, name, &[]))
        })?;
    let upstream = params.get("upstream", "the name of an upstream, such as openai", |name| {
        call.config.upstreams.named(name).map(|known| known.name.as_str())
    })?;
    // On one line, so that it cannot pass for another alert.
    let one_line = |note: &str| Some(note.split_whitespace().collect::<Vec<_>>().join(" "));
    let note = params.get("note", "text", one_line)?;

    let (job, note) = (job.as_deref(), note.as_deref().filter(|note| !note.is_empty()));
    let run = Run { agent: &call.agent, job, outcome, upstream, note };
    let streak = call.api.alerts.report_run(run).await?;
    Ok(json!({ "watched": streak.is_some(), "streak": streak }))
}
