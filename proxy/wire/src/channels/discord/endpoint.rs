//! The routes on which Discord takes a message, or something done to one.

use std::ptr;

use http::request::Parts;
use outwarden_rules::Act;

use super::{shapes, slack};
use crate::chat::shape::Shape;
use crate::path::Path;

pub(super) struct Endpoint<'a> {
    pub(super) address: Address<'a>,
    pub(super) act: Act,
    /// The message that the path names.
    pub(super) target: Option<&'a str>,
    /// Absent where the request shows no text.
    pub(super) shape: Option<&'static Shape>,
}

impl<'a> Endpoint<'a> {
    pub(super) fn of(head: &Parts, path: &'a Path) -> Option<Self> {
        use Act::{Delete, Edit, Gesture, Send};
        use shapes::{CALLBACK, GITHUB, MESSAGE, THREAD};

        let segments = path.segments();
        let is_resource =
            |s: &&str| matches!(*s, "channels" | "lobbies" | "webhooks" | "interactions");
        let (address, rest) = match segments[segments.iter().position(is_resource)?..] {
            ["channels" | "lobbies", id, ref rest @ ..] => (Address::Channel(id), rest),
            ["webhooks", id, token, ref rest @ ..] => (Address::Webhook { id, token }, rest),
            ["interactions", id, token, ref rest @ ..] => {
                (Address::Interaction { id, token }, rest)
            }
            _ => return None,
        };
        let (act, target, shape) = match (address, head.method.as_str(), rest) {
            (Address::Interaction { .. }, "POST", ["callback"]) => (Send, None, Some(&CALLBACK)),
            (Address::Webhook { .. }, "POST", []) => (Send, None, Some(&MESSAGE)),
            (Address::Webhook { .. }, "POST", ["slack"]) => (Send, None, Some(&slack::MESSAGE)),
            (Address::Webhook { .. }, "POST", ["github"]) => (Send, None, Some(&GITHUB)),
            (_, "POST", ["messages"]) => (Send, None, Some(&MESSAGE)),
            (_, "POST", ["threads"]) => (Send, None, Some(&THREAD)),
            (_, "POST", ["messages", id, "threads"]) => (Send, Some(*id), Some(&THREAD)),
            (_, "PATCH", ["messages", id]) => (Edit, Some(*id), Some(&MESSAGE)),
            (_, "DELETE", ["messages", id]) => (Delete, Some(*id), None),
            (_, "POST", ["messages", "bulk-delete" | "bulk_delete"]) => (Delete, None, None),
            (_, "POST", ["typing"]) => (Gesture, None, None),
            (_, "POST", ["messages", id, "crosspost"])
            | (_, "PUT" | "DELETE", ["pins", id] | ["messages", "pins", id])
            | (_, "PUT" | "DELETE", ["messages", id, "reactions", ..]) => {
                (Gesture, Some(*id), None)
            }
            _ => return None,
        };
        Some(Self { address, act, target, shape })
    }

    pub(super) fn is_callback(&self) -> bool {
        matches!(self.address, Address::Interaction { .. })
    }

    /// Whether this sends an ordinary message, and so could send another.
    pub(super) fn posts_message(&self) -> bool {
        self.act == Act::Send && self.shape.is_some_and(|shape| ptr::eq(shape, &shapes::MESSAGE))
    }
}

#[derive(Clone, Copy)]
pub(super) enum Address<'a> {
    /// Threads, direct messages and lobbies too.
    Channel(&'a str),
    /// An interaction's follow-ups too, where `id` is the application's.
    Webhook {
        id: &'a str,
        token: &'a str,
    },
    Interaction {
        id: &'a str,
        token: &'a str,
    },
}
