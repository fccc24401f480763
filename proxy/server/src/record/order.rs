//! Puts the operator's own orders on record, beside the decisions that follow from them.

use outwarden_rules::Channel;
use serde_json::json;

use super::Recorder;

pub(crate) struct Order<'a> {
    pub(crate) id: u64,
    pub(crate) stops: bool,
    /// `None` is every agent.
    pub(crate) agent: Option<&'a str>,
    /// Where it was given, by its label, unless that was on the admin side.
    pub(crate) chat: Option<(Channel, &'a str)>,
}

impl Recorder {
    pub(crate) fn order(&self, order: &Order<'_>) {
        let (action, did) = if order.stops { ("halt", "halted") } else { ("resume", "resumed") };
        let mut record = json!({
            "time": jiff::Timestamp::now(),
            "id": format!("{:016x}", order.id),
            "agent": order.agent.unwrap_or("*"),
            "kind": "order",
            "action": action,
        });
        let mut place = String::new();
        if let Some((channel, chat)) = order.chat {
            place = format!(" in {} {:?}", channel.name(), chat);
            (record["channel"], record["chat"]) = (json!(channel), json!(chat));
        }
        tracing::warn!("the operator {did} {}{place}", order.agent.unwrap_or("every agent"));
        self.audit.append(&record.to_string());
        self.flush();
    }
}
