//! The bounds on what one chat request may cost. A request past any of them is unreadable.

/// All of a body that is not a file's content. Telegram itself takes 1 MiB.
pub(crate) const MAX_PARAMETER_BYTES: usize = 4 << 20;

/// The same for a write that is no message. Discord takes an image of 10 MiB there, in Base64.
pub(crate) const MAX_OTHER_PARAMETER_BYTES: usize = 16 << 20;

/// Strings, numbers, arrays and objects together. Each costs about 70 bytes.
pub(crate) const MAX_VALUES: usize = 100_000;

/// JSON in a string, in JSON in a string, and so on.
pub(crate) const MAX_EMBEDDINGS: usize = 3;

/// Tokens and keys in one request. Every text is searched for each of them.
pub(crate) const MAX_CREDENTIALS: usize = 32;

/// Files in one request. Their size is not limited, since only small ones are held.
pub(crate) const MAX_UPLOADS: usize = 100;

/// A text file that is read. A larger one is only hashed, and its request stays readable.
pub(crate) const MAX_ATTACHMENT_BYTES: usize = 1 << 20;

/// The same for all the text files of one request.
pub(crate) const MAX_ATTACHMENTS_BYTES: usize = 4 << 20;

/// The start of a body that shows whether it is a file.
pub(crate) const SNIFFED_BYTES: u64 = 1 << 10;

/// A multipart boundary. The standard allows 70.
pub(crate) const MAX_BOUNDARY_BYTES: usize = 256;

/// How much of a multipart body is in memory at a time.
pub(crate) const MULTIPART_WINDOW_BYTES: usize = 64 << 10;

/// One inbound update or socket message, compressed or not. Discord describes a whole server in one.
pub(crate) const MAX_PAYLOAD_BYTES: usize = 32 << 20;
