//! The two directions of a WebSocket. Each message is held until it is whole, and goes on in one
//! frame. What cannot be read closes the socket, and none of it passes.

use std::mem;
use std::sync::Arc;

use bytes::Bytes;
use outwarden_rules::Channel;
use serde_json::Value;

use super::keyring::Keyring;
use super::scrubber::Scrubber;
use crate::channels;
use crate::chat::SocketProtocol;
use crate::inbound::Lost;
use crate::inbound::frames::{BINARY, CLOSE, DataMessage, Frames, Step, TEXT, frame};

/// Puts the real token in the message that a client signs in with.
pub struct SocketFiller {
    relay: Relay,
    keyring: Arc<Keyring>,
    protocol: Box<dyn SocketProtocol>,
}

impl SocketFiller {
    /// Nothing if the `query` of its URL asks for a form that cannot be read.
    pub fn new(
        keyring: Arc<Keyring>,
        channel: Channel,
        query: &str,
        mask: [u8; 4],
    ) -> Option<Self> {
        Some(Self { relay: Relay::new(Some(mask)), keyring, protocol: protocol(channel, query)? })
    }

    /// Takes what the client sends, and gives what the channel is to get.
    pub fn send(&mut self, chunk: &[u8]) -> Vec<u8> {
        let Self { relay, keyring, protocol } = self;
        let fill = |message: &[u8]| {
            let token = protocol.token_in(message)?;
            let real = keyring.fill_after_scheme(&token.string()?).ok()??;
            let start = token.0.as_ptr().addr() - message.as_ptr().addr();
            let (json, end) = (Value::String(real).to_string(), start + token.0.len());
            Some([&message[..start], json.as_bytes(), &message[end..]].concat())
        };
        let data = |it: DataMessage| Ok(Some(fill(&it.payload).unwrap_or(it.payload)));
        relay.pass(chunk, data, |control| control)
    }
}

/// Takes real values out of what an upstream sends.
pub struct SocketScrubber {
    relay: Relay,
    scrubber: Scrubber,
    /// Where it is a channel's, which may compress its messages.
    protocol: Option<Box<dyn SocketProtocol>>,
}

impl SocketScrubber {
    pub fn new(scrubber: Scrubber, channel: Option<Channel>, query: &str) -> Self {
        let protocol = channel.and_then(|channel| protocol(channel, query));
        Self { relay: Relay::new(None), scrubber, protocol }
    }

    /// Takes what the upstream sends, and gives what the client is to get.
    pub fn receive(&mut self, chunk: &[u8]) -> Vec<u8> {
        let Self { relay, scrubber, protocol } = self;
        let data = |DataMessage { is_binary, payload }| {
            let Some(protocol) = protocol.as_mut().filter(|_| is_binary) else {
                return Ok(Some(scrubber.whole(payload)));
            };
            let message = Bytes::from(payload);
            let plain = protocol.inflate(message.clone()).map_err(|_| Lost)?;
            Ok(plain.map(|plain| match plain == message {
                true => scrubber.whole(plain.into()),
                false => protocol.deflate(scrubber.whole(plain.into())),
            }))
        };
        let control = |whole: Vec<u8>| {
            let mut clean = scrubber.whole(whole.clone());
            if clean != whole {
                // Where the reason for a close no longer fits, its code stays.
                clean.truncate(if clean.len() > 2 + CONTROL_BYTES { 4 } else { clean.len() });
                clean = frame(whole[0], clean.get(2..).unwrap_or_default(), None);
            }
            clean
        };
        relay.pass(chunk, data, control)
    }
}

struct Relay {
    /// None once it is closed.
    frames: Option<Frames>,
    /// As much of a control frame as has come.
    control: Vec<u8>,
    mask: Option<[u8; 4]>,
}

impl Relay {
    fn new(mask: Option<[u8; 4]>) -> Self {
        Self { frames: Some(Frames::default()), control: Vec::new(), mask }
    }

    /// `data` gives the payload to send for a message, and `control` the frame for a control frame.
    fn pass(
        &mut self,
        mut chunk: &[u8],
        mut data: impl FnMut(DataMessage) -> Result<Option<Vec<u8>>, Lost>,
        control: impl Fn(Vec<u8>) -> Vec<u8>,
    ) -> Vec<u8> {
        let mut output = Vec::new();
        while let Some(frames) = self.frames.as_mut().filter(|_| !chunk.is_empty()) {
            let before = chunk;
            let passed = frames.step(&mut chunk).and_then(|step| match step {
                Step::Partial => Ok(()),
                Step::Completed(message) => {
                    let opcode = if message.is_binary { BINARY } else { TEXT };
                    output.extend(
                        data(message)?.map_or(Vec::new(), |it| frame(opcode, &it, self.mask)),
                    );
                    Ok(())
                }
                Step::Control => {
                    self.control.extend_from_slice(&before[..before.len() - chunk.len()]);
                    if self.control.get(1).is_some_and(|it| usize::from(it & 0x7f) > CONTROL_BYTES)
                    {
                        return Err(Lost);
                    } else if frames.is_between_frames() {
                        output.extend(control(mem::take(&mut self.control)));
                    }
                    Ok(())
                }
            });
            if passed.is_err() {
                self.frames = None;
                output.extend(frame(CLOSE, &PROTOCOL_ERROR.to_be_bytes(), self.mask));
            }
        }
        output
    }
}

fn protocol(channel: Channel, query: &str) -> Option<Box<dyn SocketProtocol>> {
    channels::of(channel)?.socket?(query)
}

/// The most that a control frame may carry.
const CONTROL_BYTES: usize = 125;
const PROTOCOL_ERROR: u16 = 1002;
