//! One direction of a WebSocket (RFC 6455), with no extensions.

use super::Lost;
use crate::limits::MAX_PAYLOAD_BYTES;

#[derive(Default)]
pub(crate) struct Frames {
    /// As much of the present frame's header as has come.
    header: Vec<u8>,
    /// How much of its payload has.
    received: usize,
    /// A data message whose last frame has not ended.
    message: Option<DataMessage>,
}

pub(crate) struct DataMessage {
    pub(crate) is_binary: bool,
    pub(crate) payload: Vec<u8>,
}

/// What one call of [`Frames::step`] consumed.
pub(crate) enum Step {
    /// Part of a ping, a pong or a close, which may stand between a message's frames.
    Control,
    Partial,
    Completed(DataMessage),
}

impl Frames {
    /// Takes bytes of one frame from the front of `input`.
    pub(crate) fn step(&mut self, input: &mut &[u8]) -> Result<Step, Lost> {
        let header = loop {
            if let Some(header) = Header::parse(&self.header) {
                break header;
            }
            let Some(byte) = input.split_off_first() else {
                let is_control = self.header.first().is_some_and(|first| first & CONTROL != 0);
                return Ok(if is_control { Step::Control } else { Step::Partial });
            };
            if self.header.is_empty() {
                self.begin(*byte)?;
            }
            self.header.push(*byte);
        };

        let missing = header.len - self.received;
        let (taken, rest) = input.split_at(missing.min(input.len()));
        if let Some(DataMessage { payload, .. }) =
            self.message.as_mut().filter(|_| !header.is_control)
        {
            if missing > MAX_PAYLOAD_BYTES - payload.len() {
                return Err(Lost);
            }
            let mask = header.mask.iter().cycle().skip(self.received % 4);
            payload.extend(taken.iter().zip(mask).map(|(byte, mask)| byte ^ mask));
        }
        *input = rest;
        self.received += taken.len();

        let has_ended = self.received == header.len;
        if has_ended {
            self.header.clear();
            self.received = 0;
        }
        if header.is_control {
            return Ok(Step::Control);
        }
        let completed = self.message.take_if(|_| has_ended && header.is_last);
        Ok(completed.map_or(Step::Partial, Step::Completed))
    }

    /// Whether the last step ended a frame.
    pub(crate) fn is_between_frames(&self) -> bool {
        self.header.is_empty()
    }

    fn begin(&mut self, first_byte: u8) -> Result<(), Lost> {
        match (first_byte & !LAST, &self.message) {
            (opcode @ (TEXT | BINARY), None) => {
                self.message =
                    Some(DataMessage { is_binary: opcode == BINARY, payload: Vec::new() });
            }
            (CONTINUATION, Some(_)) | (CONTROL..=PONG, _) => {}
            _ => return Err(Lost),
        }
        Ok(())
    }
}

/// A last frame. A client's has a mask, and a server's has none.
pub(crate) fn frame(opcode: u8, payload: &[u8], mask: Option<[u8; 4]>) -> Vec<u8> {
    let length: &[u8] = match u16::try_from(payload.len()) {
        Ok(len @ ..126) => &[len as u8],
        Ok(len) => &[&[126][..], &len.to_be_bytes()].concat(),
        Err(_) => &[&[127][..], &(payload.len() as u64).to_be_bytes()].concat(),
    };
    let mut frame = [&[LAST | opcode], length].concat();
    match mask {
        Some(mask) => {
            frame[1] |= MASKED;
            frame.extend(mask);
            frame.extend(payload.iter().zip(mask.iter().cycle()).map(|(byte, mask)| byte ^ mask));
        }
        None => frame.extend_from_slice(payload),
    }
    frame
}

struct Header {
    is_last: bool,
    is_control: bool,
    len: usize,
    mask: [u8; 4],
}

impl Header {
    /// Nothing until all of it is there.
    fn parse(bytes: &[u8]) -> Option<Self> {
        let ([first, second], rest) = bytes.split_first_chunk()?;
        let (len, rest) = match second & !MASKED {
            126 => {
                rest.split_first_chunk().map(|(n, rest)| (u16::from_be_bytes(*n).into(), rest))?
            }
            127 => rest.split_first_chunk().map(|(n, rest)| (u64::from_be_bytes(*n), rest))?,
            len => (len.into(), rest),
        };
        Some(Self {
            is_last: first & LAST != 0,
            is_control: first & CONTROL != 0,
            len: len.try_into().unwrap_or(usize::MAX),
            mask: if second & MASKED == 0 { [0; 4] } else { *rest.first_chunk()? },
        })
    }
}

const LAST: u8 = 0x80;
const MASKED: u8 = 0x80;
const CONTINUATION: u8 = 0;
pub(crate) const TEXT: u8 = 1;
pub(crate) const BINARY: u8 = 2;
pub(crate) const CLOSE: u8 = 8;
const CONTROL: u8 = 8;
const PONG: u8 = 10;
