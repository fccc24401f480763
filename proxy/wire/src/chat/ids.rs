//! Canonical ids for accounts and chats. None holds a secret.

use http::header::AUTHORIZATION;
use http::request::Parts;
use outwarden_rules::Chat;

/// A short name for a secret, from which the secret cannot be recovered.
pub(crate) fn digest(secret: &str) -> String {
    blake3::hash(secret.as_bytes()).to_hex()[..16].to_owned()
}

/// The `Authorization` header without its scheme.
pub(crate) fn credential(head: &Parts) -> Option<&str> {
    head.headers.get(AUTHORIZATION)?.to_str().ok()?.split_whitespace().next_back()
}

/// A phone number as its digits alone. Any other kind of address is kept as it is.
pub(crate) fn address(written: &str) -> String {
    if written.chars().any(char::is_alphabetic) {
        return written.trim().to_owned();
    }
    written.chars().filter(char::is_ascii_digit).collect()
}

/// The chat behind a URL that holds a secret, such as a webhook's.
pub(crate) fn secret_url(label: String, secret: &str) -> Chat {
    Chat { id: format!("{label}/{}", digest(secret)), label, private: false, alias: true }
}

/// The chat of an ephemeral message: `chat`, as only `receiver` sees it.
pub(crate) fn seen_by(mut chat: Chat, receiver: Option<&str>) -> Chat {
    if let Some(receiver) = receiver {
        chat.id.extend([ONLY, receiver]);
    }
    chat
}

/// The receiver that [`seen_by`] gave `chat`.
pub(crate) fn receiver_of(chat: &Chat) -> Option<&str> {
    chat.id.split_once(ONLY).map(|(_, receiver)| receiver)
}

/// The id that `chat` had before [`seen_by`].
pub(crate) fn seen_by_all(chat: &Chat) -> &str {
    chat.id.split_once(ONLY).map_or(&chat.id, |(id, _)| id)
}

const ONLY: &str = "/only/";
