//! Who a receipt says that a message is from.

use outwarden_rules::User;

use crate::params::Node;

/// `None` at any fault, which must not make a delivered message look rejected.
pub(crate) fn bot(user: Node<'_>, id_key: &str) -> Option<User> {
    let name = user.text_at("username").ok().flatten().map(str::to_owned);
    Some(User::bot(user.text_at(id_key).ok()??.to_owned(), name))
}
