//! A tool's result: which call it answers, whether that failed, and whether it says anything new.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::Value;

use super::digest::Digest;
use crate::ToolResult;

/// Matches a result to its call. It must be cheap, as each request repeats all earlier results.
pub struct ResultKey {
    pub(super) id: Option<Digest>,
    pub(super) name: Option<Digest>,
    /// Tells a result that is sent again from a new one.
    pub(super) whole: Digest,
}

impl ResultKey {
    pub fn of(result: &ToolResult) -> Self {
        let (id, name) = (result.id.as_deref(), result.name.as_deref());
        Self {
            id: Digest::of_id(id),
            name: name.filter(|name| !name.is_empty()).map(Digest::of_letters),
            whole: Digest::of([id.or(name).unwrap_or_default(), &result.content]),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ResultDigest {
    pub failed: bool,
    /// The content, without its ids and times.
    pub(super) content: Digest,
}

impl ResultDigest {
    pub fn of(result: &ToolResult) -> Self {
        let content = result.content.trim();
        Self {
            failed: result.failed || reads_as_failure(content),
            content: Digest::of(IDS_AND_TIMES.split(content.as_bytes())),
        }
    }
}

/// Many runtimes leave the protocol's error flag unset, and report failure in the text.
fn reads_as_failure(content: &str) -> bool {
    // Codex puts this before whatever a script printed, with more lines of its own.
    let printed =
        content.strip_prefix("Script completed").and_then(|rest| rest.get(rest.find('{')?..));
    match serde_json::from_str(printed.unwrap_or(content)) {
        Ok(report @ Value::Object(_)) => reports_failure(&report),
        _ => FAILURE.is_match(content.as_bytes()),
    }
}

/// Tools word their failures freely. This errs towards one, for where missing it would lose a message.
pub(super) fn may_be_failure(result: &ToolResult) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?xi-u)
            (?P<success> \b(?:ok|success) \\*["']? :\ ? true )
            | errors? \\*["']? [:=]\ ? (?:null|none|false|\[\]|\\*"\\*")
            | (?P<failure> \b(?:ok|success|sent) \\*["']? :\ ? false | error | exception | n't\b
                | status \\*["']? :\ ? [45]\d\d\b | exit\ code:?\ [1-9] | blocked
                | \b(?:fail|unable|cannot|denied|declined|refus|reject|invalid|forbid|unauthor|cancel
                    |interrupt|unavailable|exceed|time[d\ ]*out|too\ many|rate.?limit|try\ again)
                | (?:\b|_)not(?:\b|_) )"#;
        Regex::new(pattern).expect("the pattern is tested")
    });
    let start = &result.content.as_bytes()[..result.content.len().min(STATUS_BYTES)];
    // The first sign decides, since the message itself may be quoted after it.
    let mut signs = WORDS.captures_iter(start).filter_map(|found| {
        found.name("failure").map(|_| true).or(found.name("success").map(|_| false))
    });
    result.failed || signs.next().unwrap_or(false)
}

const STATUS_BYTES: usize = 1 << 10;

pub(super) fn reports_failure(report: &Value) -> bool {
    report.as_object().into_iter().flatten().any(|(key, value)| match key.as_str() {
        "status" => value.as_str().is_some_and(|status| {
            ["error", "failed", "failure"].iter().any(|bad| status.eq_ignore_ascii_case(bad))
        }),
        "error" => !(value.is_null() || *value == false || *value == "" || *value == 0),
        "exit_code" | "exitCode" => value.as_i64().is_some_and(|code| code != 0),
        "is_error" | "isError" => *value == true,
        "success" | "ok" => *value == false,
        _ => false,
    })
}

static FAILURE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x-u)
        \A(?: Error:\ | Error\ executing\ | Exit\ code:?\ -?[1-9] | Script\ failed
            | Validation\ failed\ for\ tool | Tool\ \S+\ (?:not\ found|does\ not\ exist)
            | unsupported\ call: | PreToolUse:\S+\ hook\ error | Blocked\ by\ policy\ \( )
        | \(Command\ exited\ with\ code\ -?[1-9]\d*\)\z
        | \AChunk\ ID:.*\n.*\nProcess\ exited\ with\ code\ -?[1-9]";
    Regex::new(pattern).expect("the pattern is tested")
});

/// Plain numbers are left, since a count that grows is progress.
static IDS_AND_TIMES: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?x-u)
        (?: (?i:\b|_)(?i:id|pid|uuid|ts|time|timestamp|elapsed|duration|took|ms|seconds) | _at
          | [a-z](?:Id|ID|At|Ms|Time) ) \\?"?\ ?[:=]\ ?\\?"?[\w.:+-]+
        | \b[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}\b
        | \b(?:req|call|msg|run|toolu)_[[:alnum:]]{6,}
        | \b\d{4}-\d\d-\d\d(?:[T\ ][\d:.]+Z?)?
        | \b\d\d?:\d\d:\d\d(?:\.\d+)?
        | \b1[5-9]\d{8}(?:\d{3}|\.\d+)?\b
        | \b[[:xdigit:]]{16,}\b
        | \b0x[[:xdigit:]]{9,}\b
        | \b(?:Jan|Feb|Ma[ry]|Apr|Ju[nl]|Aug|Sep|Oct|Nov|Dec)\ +\d\d?\ \d\d:\d\d(?::\d\d)?
        | \b\d+\ (?:minute|hour)s?\ ago\b
        | (?:\(node:|\bthread\ '[^'\n]{1,200}'\ \(|\bduration_ms\ |/pytest-)[\d.]+
        | /\.?tmp\.?\w{6,10}\b
        | \b(?:\d+m)?\d+(?:\.\d+)?\ ?(?:[mnu]s|\xC2\xB5s|s|secs?|seconds?)\b"#;
    Regex::new(pattern).expect("the pattern is tested")
});
