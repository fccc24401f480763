//! Every deadline and cap of the server. `docs/limits.md` explains them to operators.

use std::time::Duration;

use outwarden_store::{Rotation, Timing};

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

// Callers

/// Callers' connections, and besides them those that have sent no request yet. One of the first
/// kind needs a second file for its upstream, and some files are left for everything else.
pub(crate) fn connections(open_files: u64) -> (u64, usize) {
    ((open_files * 3 / 8).min(CONNECTIONS as u64), (open_files / 8) as usize)
}

pub(crate) const CONNECTIONS: usize = 16_384;
pub(crate) const OPEN_FILES: u64 = 65_536;
pub(crate) const PENDING_SWEEP: Duration = Duration::from_secs(1);
pub(crate) const ADMIN_CONNECTIONS: usize = 64;
/// Twice the longest URL, which a Telegram send by GET can come near.
pub(crate) const HEAD_BYTES: usize = 128 * KIB;
/// For a request's head, and so also for an HTTP/1 connection between requests.
pub(crate) const REQUEST_HEAD: Duration = Duration::from_secs(30);
pub(crate) const TLS_HANDSHAKE: Duration = Duration::from_secs(10);
/// Silence in the middle of a body that must be read whole.
pub(crate) const BODY_IDLE: Duration = Duration::from_secs(30);

/// How long the first `bytes` of such a body may take, so that a trickle ends too.
pub(crate) fn body_deadline(bytes: u64) -> Duration {
    const SLOWEST_BODY_PER_SECOND: u64 = 4 * KIB as u64;
    BODY_IDLE + Duration::from_secs(bytes / SLOWEST_BODY_PER_SECOND)
}

// What agents share. One of them can use three quarters.

pub(crate) const HELD_IN_MEMORY: u64 = 512 * MIB as u64;
pub(crate) const HELD_ON_DISK: u64 = 8192 * MIB as u64;
/// For claims and on deliberations, so that waiters leave most connections to messages.
pub(crate) const WAITERS: u64 = 4096;
/// Checked messages whose outcome is still to be reported.
pub(crate) const TICKETS: u64 = 10_000;
/// Bodies of more than [`LIGHT_WORK`] that one agent has worked on at a time.
pub(crate) const CPU_PERMITS: usize = 2;
pub(crate) const LIGHT_WORK: u64 = 256 * KIB as u64;
pub(crate) const SMALL_BODY: u64 = 16 * KIB as u64;
/// What JSON takes once it is read: an object, and any other value.
pub(crate) const OBJECT_BYTES: u64 = 640;
pub(crate) const VALUE_BYTES: u64 = 64;

// Bodies that are inspected

#[derive(Clone, Copy)]
pub(crate) struct BodyCap {
    pub(crate) bytes: u64,
    /// A larger body is held in an unnamed file instead.
    pub(crate) in_memory: u64,
}

impl BodyCap {
    /// For a body that is parsed whole.
    pub(crate) const fn whole(bytes: usize) -> Self {
        Self { bytes: bytes as u64, in_memory: bytes as u64 }
    }
}

pub(crate) const BODY_IN_MEMORY: usize = MIB;
/// A self-hosted Telegram server takes uploads of 2000 MB.
pub(crate) const MESSAGE_BODY: BodyCap =
    BodyCap { bytes: 2048 * MIB as u64, in_memory: BODY_IN_MEMORY as u64 };
pub(crate) const TOOL_CALL_BODY: BodyCap = BodyCap::whole(32 * MIB);
pub(crate) const DECOMPRESSED_BODY: u64 = 64 * MIB as u64;
pub(crate) const RECEIPT: BodyCap = BodyCap::whole(4 * MIB);
pub(crate) const FILE_CHUNK: usize = 64 * KIB;
/// How much of a body is held to learn its shape, and for how long, while nothing in it points to a
/// model or to MCP. The rest is watched as it streams on.
pub(crate) const UNPROMISING_BODY: u64 = MIB as u64;
pub(crate) const UNPROMISING_WAIT: Duration = Duration::from_secs(1);

// Model APIs

/// One past [`DECOMPRESSED_BODY`] is forwarded unread, unless its agent is restricted.
pub(crate) const MODEL_REQUEST: BodyCap =
    BodyCap { bytes: 256 * MIB as u64, in_memory: DECOMPRESSED_BODY };
/// A larger request is parsed off the async threads.
pub(crate) const PARSED_IN_PLACE: usize = 256 * KIB;
/// A response that is not streamed, and what one piece of a stream may decompress to.
pub(crate) const MODEL_ANSWER: usize = 64 * MIB;
/// How long a caller may see nothing of a provider that is sending, or of a wait for the operator.
pub(crate) const KEEP_ALIVE: Duration = Duration::from_millis(500);
/// How long the head of a response that is not streamed waits for a ruling, to say what it was.
pub(crate) const HEAD_HELD: Duration = Duration::from_secs(5);

// Upstreams

/// Name lookup, TCP, TLS and the first HTTP/2 PING together.
pub(crate) const CONNECT: Duration = Duration::from_secs(10);
/// The head start that each of a host's addresses has over the next.
pub(crate) const NEXT_ADDRESS: Duration = Duration::from_millis(100);
pub(crate) const POOLS: usize = 1024;
/// How often connections that are past their idle life are closed.
pub(crate) const POOL_SWEEP: Duration = Duration::from_secs(5);
/// Short, since HTTP/1 has no PING, and an upstream that closes an idle connection as we write
/// leaves a send unknown. Common servers close theirs after 2 s or more.
pub(crate) const HTTP1_IDLE: Duration = Duration::from_secs(1);
pub(crate) const HTTP1_IDLE_PER_POOL: usize = 256;
pub(crate) const HTTP2_IDLE: Duration = Duration::from_secs(20);
/// On one connection, however many its server allows.
pub(crate) const HTTP2_STREAMS: usize = 100;
/// What may wait unread in one response, and in all those of a connection.
pub(crate) const HTTP2_STREAM_WINDOW: u32 = 2 * MIB as u32;
pub(crate) const HTTP2_CONNECTION_WINDOW: u32 = 5 * MIB as u32;
pub(crate) const HTTP2_ANSWER_HEAD: u32 = 16 * KIB as u32;
/// After this much silence, a connection must answer a PING before it takes a request.
pub(crate) const HTTP2_QUIET: Duration = Duration::from_millis(500);
/// How long a request waits for that answer before it goes to a new connection.
pub(crate) const HTTP2_PONG: Duration = Duration::from_secs(1);
/// A connection that has owed a response for this long, and given none, takes no more messages.
pub(crate) const HTTP2_UNANSWERED: Duration = Duration::from_secs(2);
/// Between the PINGs that find a dead connection under a poll or a stream.
pub(crate) const HTTP2_PING: Duration = Duration::from_secs(30);
/// Silence after a PING that ends a connection, and every request on it.
pub(crate) const HTTP2_DEAD: Duration = Duration::from_secs(20);
/// For a request that its upstream provably did not process.
pub(crate) const ATTEMPTS: u32 = 10;
/// What is kept of a streamed request, so that it can be sent again.
pub(crate) const REPLAY_BUFFER: usize = 256 * KIB;
/// Silence in a stream, a long poll, a socket or a tunnel. A model may think for this long.
pub(crate) const STREAM_IDLE: Duration = Duration::from_secs(15 * 60);
/// A captured connection may be silent for longer, since TCP probes its peer.
pub(crate) const CAPTURED_IDLE: Duration = Duration::from_secs(24 * 3600);
pub(crate) const CAPTURED_KEEPALIVE: Duration = Duration::from_secs(60);
/// After this, a captured client on a web port is taken to wait for its server.
pub(crate) const CLIENT_SPEAKS_FIRST: Duration = Duration::from_secs(2);
pub(crate) const RELAY_BUFFER: usize = 16 * KIB;
/// The ClientHello or the request's head that a blind tunnel begins with.
pub(crate) const TUNNEL_PREFACE: usize = 64 * KIB;

/// Nothing after the first attempt, since a GOAWAY is routine, and about 2 s over all of them.
pub(crate) fn pause_after(attempts: u32) -> Duration {
    Duration::from_millis(10) * attempts.saturating_sub(1).pow(2)
}

/// How long a channel has to take a message of `bytes` and answer.
pub(crate) fn send_deadline(bytes: u64) -> Duration {
    const SLOWEST_UPLOAD_PER_SECOND: u64 = 64 * KIB as u64;
    Duration::from_secs(60 + bytes / SLOWEST_UPLOAD_PER_SECOND)
}

/// No further part of a split message is started after this long, rate limits included.
pub(crate) const SPLIT: Duration = Duration::from_secs(120);
/// How long a rate limit is waited out for a caller. The most impatient SDK waits 5 s for an answer.
pub(crate) const RATE_LIMIT_WAIT: Duration = Duration::from_secs(3);
/// How old this host's copy of the penalties in Redis may be, so that busy hosts seldom ask.
pub(crate) const PENALTIES_FRESH: Duration = Duration::from_millis(10);
/// After a 429, whatever the channel says. It doubles with each further one.
pub(crate) const SHORTEST_PAUSE: Duration = Duration::from_millis(100);

/// How long a value that may still be growing is held back, in a message that may be final.
pub(crate) const HOLD_BACK: Duration = Duration::from_secs(3);
/// The same in a known preview.
pub(crate) const HOLD_BACK_PREVIEW: Duration = Duration::from_secs(20);

/// How long a duplicate waits for the outcome of the first.
pub(crate) const DUPLICATE_WAIT: Duration = Duration::from_secs(65);

/// How long our own delete or edit is tried again, and the pauses between its tries.
pub(crate) const CLEANUP: Duration = Duration::from_secs(15 * 60);
pub(crate) const CLEANUP_FIRST_PAUSE: Duration = Duration::from_millis(250);
pub(crate) const CLEANUP_LONGEST_PAUSE: Duration = Duration::from_secs(60);
pub(crate) const CLEANUP_IN_DRAIN: Duration = Duration::from_secs(5);
/// How long the sender of a preview has to finish it, once its final text was a duplicate.
pub(crate) const PREVIEW_GRACE: Duration = Duration::from_secs(1);

// Inbound messages

/// A response that names a URL, which is held so that the URL can be rewritten.
pub(crate) const LINKED_ANSWER: BodyCap = BodyCap::whole(MIB);
/// How long inbound bytes may wait for the store to note their messages.
pub(crate) const OBSERVING: Duration = Duration::from_secs(5);
/// An agent counts as listening for this long after a poll, since some poll only between turns.
pub(crate) const POLL_GAP: Duration = Duration::from_secs(3 * 60);
/// Agents whose last poll is remembered, and likewise those that reject our certificate.
pub(crate) const LISTENERS: usize = 16_384;

// The agent API

pub(crate) const API_BODY: BodyCap = BodyCap::whole(256 * KIB);
/// For a check or a result, which can hold a whole file.
pub(crate) const CHECK_BODY: BodyCap = BodyCap::whole(32 * MIB);
pub(crate) const ID_BYTES: usize = 256;
/// Short, since a hook has little time and may never report.
pub(crate) const CHECKED_DUPLICATE_WAIT: Duration = Duration::from_secs(3);
/// How long after a check a stop still waits for its outcome.
pub(crate) const OUTCOME_AT_STOP: Duration = Duration::from_secs(5);
pub(crate) const TOPIC_BYTES: usize = 512;
pub(crate) const LONGEST_TTL: Duration = Duration::from_secs(24 * 60 * 60);
pub(crate) const LONGEST_WAIT: Duration = Duration::from_secs(60 * 60);

// Deliberations

pub(crate) const MOTION_BYTES: usize = 500;
pub(crate) const OPTIONS: usize = 16;
pub(crate) const CHOICE_BYTES: usize = 100;
pub(crate) const INPUT_BYTES: usize = 2000;
/// How late a host may learn of an ending, or of what another host has written.
pub(crate) const DELIBERATION_POLL: Duration = Duration::from_secs(1);
pub(crate) const NOTES_FILES: usize = 1000;

// The operator

pub(crate) const LONGEST_ASK: Duration = Duration::from_secs(60 * 60);
/// How long an approval waits for the retry of a caller that gave up.
pub(crate) const APPROVAL_LASTS: Duration = Duration::from_secs(5 * 60);
/// Retries that queued behind a denied request share its answer, and do not ask again.
pub(crate) const DENIAL_LASTS: Duration = Duration::from_secs(30);
pub(crate) const QUESTIONS: usize = 1024;
pub(crate) const QUESTIONS_PER_AGENT: usize = 64;
pub(crate) const QUESTION_CHARS: usize = 4000;
pub(crate) const RECENT_DECISIONS: usize = 1000;
pub(crate) const RECENT_MINUTES: usize = 180;
pub(crate) const LISTED_LOCKS: usize = 200;
pub(crate) const HOSTS_PER_AGENT: usize = 32;
/// Unlisted agents whose runtime is remembered.
pub(crate) const HINTS: usize = 1024;
/// How long a halt or a stop waits to be on the disk, before the operator is told that it is not.
pub(crate) const SAVE_ORDER: Duration = Duration::from_secs(4);

// Alerts

/// In each lane.
pub(crate) const ALERTS_WAITING: usize = 128;
/// Well past any channel's limit, so that a value is masked before the cut that shows.
pub(crate) const ALERT_TEXT: usize = 32 * KIB;
pub(crate) const ALERT_SEND: Duration = Duration::from_secs(30);
pub(crate) const ALERT_ANSWER: usize = 256 * KIB;
/// From when an alert is raised.
pub(crate) const ALERT_RETRIES: Duration = Duration::from_secs(60 * 60);
pub(crate) const ALERT_FIRST_PAUSE: Duration = Duration::from_secs(1);
pub(crate) const ALERT_LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// How long a drain waits for alerts to go out.
pub(crate) const ALERT_DRAIN: Duration = Duration::from_secs(5);

// State

pub(crate) const RECORDS: usize = 8_000_000;
pub(crate) const RECORDS_A_REQUEST: u64 = 4;
/// Responses that their callers hung up on, kept for the retry.
pub(crate) const KEPT_ANSWERS: u64 = 4 * MIB as u64;
/// Deletes that wait for the last holder of their message.
pub(crate) const KEPT_DELETES: u64 = 16 * MIB as u64;
/// What streamed messages say so far.
pub(crate) const KEPT_STREAMS: u64 = 16 * MIB as u64;
pub(crate) const KEPT_STREAM: usize = 64 * KIB;
/// How much of a stream is scanned again with its next piece. A private key fits.
pub(crate) const STREAM_OVERLAP: usize = 8 * KIB;
/// What a loss of power can cost. A killed process costs nothing.
pub(crate) const JOURNAL_SYNC: Duration = Duration::from_secs(1);
pub(crate) const SWEEP: Duration = Duration::from_secs(5);
pub(crate) const STORE: Timing = Timing {
    answer: Duration::from_secs(2),
    outage: Duration::from_secs(10),
    heartbeat: Duration::from_millis(250),
    gone: Duration::from_secs(6),
    contention: Duration::from_secs(10),
};
/// How long a message's caller waits for a disk that is slow to take its line of the audit log.
pub(crate) const AUDIT_WRITE: Duration = Duration::from_secs(10);
/// The same for all other traffic, which a stalled disk holds up only once.
pub(crate) const BRIEF_AUDIT_WRITE: Duration = Duration::from_millis(50);
pub(crate) const AUDIT: Rotation = Rotation { bytes: 64 * MIB as u64, keep: 7 };
/// Agents that the rule file does not list share the label `other` past this many.
pub(crate) const UNLISTED_AGENT_LABELS: usize = 100;

// Agents' secrets

pub(crate) const SECRET_BYTES: usize = 8 * KIB;
/// How many of a file's earlier values are still kept from agents and logs.
pub(crate) const EARLIER_SECRETS: usize = 4;
/// What one piece of a response may decompress to while it is searched for them.
pub(crate) const SCRUBBED_PIECE: usize = 64 * MIB;

// The process

/// A save applies once two polls in a row agree, so that half of a file is never loaded.
pub(crate) const RULES_POLL: Duration = Duration::from_millis(250);
pub(crate) const EMPTY_RULES_POLLS: u32 = 6;
/// How long a stop waits for the requests under way, with its ports still open.
pub(crate) const STOP: Duration = Duration::from_secs(25);
/// From the start of a stop, and below the 30 seconds that container platforms wait before they kill.
pub(crate) const DRAIN: Duration = Duration::from_secs(28);
/// Once the ports are closed: for a new connection's request, and again for the last responses.
pub(crate) const DRAIN_GRACE: Duration = Duration::from_millis(200);
/// A tunnel shows no requests, so a stop takes it for idle after this much silence.
pub(crate) const TUNNEL_IDLE: Duration = Duration::from_secs(3);
/// The pause after a failure to accept, such as running out of file descriptors.
pub(crate) const ACCEPT_BACKOFF: Duration = Duration::from_millis(100);
