//! Where each kind of upstream takes a credential.
//!
//! Any other place may be stored, published or echoed in a form that cannot be recognised: a file's
//! name, the reason in an audit log, a webhook's URL. So this lists what is allowed.

use outwarden_rules::file::Dialect;

use crate::chat::credentials::names_key;
use crate::path::is_version;

pub(super) fn is_header(dialect: Dialect, name: &str) -> bool {
    // Object stores keep any header such as `x-amz-meta-api-key` with the object.
    name == "authorization" || is_general(dialect) && names_key(name) && !name.contains("meta")
}

pub(super) fn is_query_key(dialect: Dialect, key: &str) -> bool {
    match key {
        _ if !is_general(dialect) => field(dialect) == Some(key),
        "token" | "access_token" | "api_key" | "apikey" | "api_token" => true,
        // Elsewhere it is as likely to name a record.
        "key" => dialect == Dialect::Model,
        _ => false,
    }
}

/// Only a channel has one. An API that is not known may store a body whole.
pub(super) fn field(dialect: Dialect) -> Option<&'static str> {
    match dialect {
        Dialect::Slack => Some("token"),
        Dialect::Whatsapp => Some("access_token"),
        _ => None,
    }
}

/// Whether a channel takes a credential in a path that begins with `before` and `placeholder`.
pub(super) fn is_in_path(dialect: Dialect, before: &str, placeholder: &str) -> bool {
    let is_id = |id: &str| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let path = [before, placeholder].concat();
    let segments: Vec<_> = path.split('/').collect();
    match (dialect, &segments[..]) {
        (Dialect::Telegram, _) => matches!(before, "/bot" | "/file/bot"),
        _ if !before.ends_with('/') => false,
        (Dialect::Discord, ["", api @ .., "webhooks", id, _]) => {
            is_id(id) && api.iter().all(|it| *it == "api" || is_version(it) && is_id(it))
        }
        (Dialect::SlackHooks, ["", "services" | "workflows" | "triggers", ids @ .., _]) => {
            ids.len() >= 2 && ids.iter().copied().all(is_id)
        }
        _ => false,
    }
}

/// Whether the dialect leaves open how requests are authorised.
pub(super) fn is_general(dialect: Dialect) -> bool {
    matches!(dialect, Dialect::Http | Dialect::Mcp | Dialect::Model | Dialect::Opaque)
}
