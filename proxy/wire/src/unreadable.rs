//! Why a request could not be decoded.

pub(crate) type Result<T, E = Unreadable> = std::result::Result<T, E>;

/// A request that cannot be checked, in one sentence with the cause and the remedy.
///
/// The sentences never quote the request. They also avoid the words on which agent runtimes retry
/// or give up on a chat, such as "timeout", "closed" and "too long".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("The request's body could not be read to its end, so send it whole.")]
    Incomplete,
    #[error("The request holds more data than can be checked, so send a smaller one.")]
    Oversize,
    #[error("The request nests its values deeper than can be checked, so flatten it.")]
    TooDeep,
    #[error("The request's JSON is malformed or of the wrong type, so correct it.")]
    Json,
    #[error("The request's multipart body is malformed, so build it with a standard encoder.")]
    Multipart,
    #[error("The request holds text that is not valid UTF-8, so encode it as UTF-8.")]
    Encoding,
    #[error("The request gives one field two different values, so give each field once.")]
    Conflict,
    #[error("The request spells nested fields with brackets, so send them as JSON instead.")]
    BracketedKeys,
    #[error("An encrypted message cannot be checked, so use the plain messages endpoint.")]
    Encrypted,
    #[error("WhatsApp messages in a batch cannot be checked, so send each in its own request.")]
    Batched,
    #[error("The request repeats or capitalises a JSON-RPC key, so give each once, in lower case.")]
    AmbiguousKey,
    #[error("The call names no tool or resource, so give it as a string in its params.")]
    NamelessTool,
}
