//! What each Telegram method does, and which table reads it.

use outwarden_rules::Act;

use super::shapes;
use crate::chat::shape::MEDIA;
use crate::chat::{FileNames, Reader};
use crate::params::Node;
use crate::unreadable::Result;

/// Goes by prefix, so that a method that Telegram adds later is still read. None for a read.
pub(super) fn act_of(method: &str) -> Option<Act> {
    Some(match method {
        // A webhook's URL often holds the bot's token, and nobody is shown it.
        _ if method.starts_with("get") || method == "setwebhook" => return None,
        // Each throw of the dice is new, so none is checked as a copy.
        "senddice"
        | "sendchataction"
        | "sendchatjoinrequestwebapp"
        | "editchatinvitelink"
        | "editchatsubscriptioninvitelink"
        | "editforumtopic"
        | "editgeneralforumtopic"
        | "edituserstarsubscription" => Act::Gesture,
        "deletemessage"
        | "deletemessages"
        | "deletebusinessmessages"
        | "deleteephemeralmessage" => Act::Delete,
        "copymessage"
        | "copymessages"
        | "forwardmessage"
        | "forwardmessages"
        | "poststory"
        | "giftpremiumsubscription" => Act::Send,
        "answerguestquery" | "answerinlinequery" | "answerwebappquery" => Act::Send,
        _ if method.starts_with("send") && method.ends_with("draft") => Act::Draft,
        _ if method.starts_with("send") => Act::Send,
        _ if method.starts_with("edit") => Act::Edit,
        _ => Act::Gesture,
    })
}

/// What runtimes set about their bot as they start.
pub(super) fn is_setup(method: &str) -> bool {
    method.starts_with("setmy") || method.starts_with("deletemy") || method == "setchatmenubutton"
}

pub(super) const WORDLESS: [&str; 4] =
    ["sendchataction", "setmessagereaction", "pinchatmessage", "unpinchatmessage"];

pub(super) fn content(reader: &mut Reader<'_>, root: Node<'_>, method: &str) -> Result<()> {
    let act = reader.message.act;
    // These edits replace the text even if they carry none. Any edit without a keyboard removes the
    // old one.
    reader.message.replaces.text |=
        ["text", "caption", "media"].iter().any(|it| method.ends_with(it));
    // SDKs make up names for photos and videos, and no reader sees those.
    reader.file_names = FileNames::Hidden;
    let shape = match method {
        "sendmessage" | "sendrichmessage" | "sendmessagedraft" | "editmessagetext" => {
            return reader.object(root, &shapes::TEXT_MESSAGE);
        }
        "answercallbackquery" => &shapes::CALLBACK_ANSWER,
        "savepreparedinlinemessage" => &shapes::CONTENT,
        "poststory" | "editstory" => &shapes::STORY,
        _ if !act.speaks() => return Ok(()),
        _ => &shapes::CONTENT,
    };
    if act == Act::Send {
        // A photo is not the same file as a document, nor a forward the same as a copy.
        reader.show("method", method);
        for source in root.members(|key| matches!(key, "message_id" | "message_ids"))? {
            reader.field(source, &MEDIA)?;
        }
    }
    reader.object(root, shape)?;
    if method == "answerinlinequery" {
        // Each result is a message of its own, so their lengths do not add up.
        reader.message.texts.iter_mut().for_each(|text| text.pool = None);
    }

    // An album never mixes documents or audio with other media, so its first item speaks for all.
    let media = root.get("media")?.and_then(Node::structure);
    let album = media.map_or(Ok(None), |media| media.text_at("type"))?;
    if matches!(album.or(method.strip_prefix("send")), Some("document" | "audio")) {
        reader.file_names = FileNames::Shown;
    }
    Ok(())
}
