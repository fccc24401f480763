//! The six detectors, and `write_conflict`.
//!
//! A call is first judged alone and reduced to digests, as a [`PreparedCall`]. That is the costly
//! part, and it needs no state. [`Sessions`] then judges it against the calls before it.
//! [`Scanner`] replays a [`Recording`] through the same detectors.

mod answers;
mod channel_mismatch;
mod cycle;
mod digest;
mod elevated_risk;
mod likeness;
mod prepared;
mod recording;
mod result;
mod sandbox;
mod scan;
mod seen_calls;
mod sent;
mod session;
mod session_loop;
mod sessions;
mod spawn_chain;
mod tool_abuse;
mod write_conflict;

use heck::ToSnakeCase;

pub(crate) use self::channel_mismatch::grade_outbound;
pub use self::likeness::Likeness;
pub use self::prepared::{MessageDigest, PreparedCall};
pub use self::recording::{Malformed, Recording};
pub use self::result::{ResultDigest, ResultKey};
pub use self::scan::Scanner;
pub use self::sent::{Sender, Sent, ToolSend};
pub use self::sessions::{CountedCall, Origin, Ruling, Sessions};
pub use crate::verdict::{Confidence, Detection, Severity};

pub use self::write_conflict::{Files, Writes};
use crate::tool::Tool;
use crate::tool::catalogue::Category;
use crate::{Policy, Verdict};

/// Runs the detectors on a call, as far as they do not depend on its session.
pub fn judge_alone(tool: &Tool<'_>, policy: &Policy) -> Verdict {
    let mut verdict = Verdict::new(policy.mode);
    sandbox::judge_tool(tool, policy, &mut verdict);

    verdict.extend(elevated_risk::risky_input(tool, policy));
    verdict.extend(elevated_risk::privilege(tool, policy));
    verdict.extend(tool_abuse::sensitive_tools(tool, policy));
    if let Some(target) = &tool.spawns {
        verdict.extend(spawn_chain::privilege_escalation(target, policy));
    }
    verdict
}

/// Whether `tools.allow` or `tools.ask` covers this call, and `tools.deny` does not.
fn is_excepted(tool: &Tool<'_>, policy: &Policy) -> bool {
    let tools = &policy.tools;
    let is_listed = tools.allows(tool) || tools.asks_about(tool);
    is_listed && !tool.is_ambiguous && !tools.denies(tool)
}

/// Whether it runs code or works on files, as most of a coding agent's calls do.
fn is_routine(tool: &Tool<'_>) -> bool {
    matches!(tool.category, Some(Category::CodeExecution | Category::FileSystem))
}

/// The words of a name, in lower case: `bulkExportCSV` and `bulk-export.csv` have the same three.
fn words(name: &str) -> Vec<String> {
    let snake = name.to_snake_case();
    snake
        .split(|c: char| !c.is_alphabetic())
        .filter(|it| !it.is_empty())
        .map(String::from)
        .collect()
}
