//! The ways in which Discord compresses a gateway's binary messages.

use std::io::Read;

use flate2::read::ZlibDecoder;
use flate2::{Decompress, FlushDecompress};
use zstd::stream::raw::{DParameter, Decoder, Operation};

use super::{Lost, MAX_PAYLOAD_BYTES};

pub(super) enum Inflater {
    /// Each message is zlib of its own.
    Alone,
    /// One context for the connection. A payload may span messages, and ends at a flush.
    ZlibStream { context: Decompress, pending: Vec<u8> },
    /// One context for the connection, and one payload in each message.
    ZstdStream(Decoder<'static>),
}

impl Inflater {
    /// For the `compress` of a gateway's URL, if it is one that is known.
    pub(super) fn named(name: Option<&str>) -> Option<Self> {
        match name {
            None | Some("") => Some(Self::Alone),
            Some("zlib-stream") => {
                Some(Self::ZlibStream { context: Decompress::new(true), pending: Vec::new() })
            }
            Some("zstd-stream") => {
                let mut context = Decoder::new().ok()?;
                context.set_parameter(DParameter::WindowLogMax(MAX_PAYLOAD_BYTES.ilog2())).ok()?;
                Some(Self::ZstdStream(context))
            }
            Some(_) => None,
        }
    }

    /// The payload that `message` completes, if any.
    pub(super) fn inflate(&mut self, message: Vec<u8>) -> Result<Option<Vec<u8>>, Lost> {
        match self {
            Self::Alone => {
                let mut payload = Vec::new();
                let mut capped = ZlibDecoder::new(&*message).take(MAX_PAYLOAD_BYTES as u64);
                // No later message depends on this one, so what is not zlib is left to the parser.
                Ok(Some(if capped.read_to_end(&mut payload).is_ok() { payload } else { message }))
            }
            Self::ZlibStream { context, pending } => {
                if pending.len() + message.len() > MAX_PAYLOAD_BYTES {
                    return Err(Lost);
                }
                pending.extend(message);
                if !pending.ends_with(&FLUSH) {
                    return Ok(None);
                }
                drain(&std::mem::take(pending), |input, output| {
                    let (read, written) = (context.total_in(), context.total_out());
                    context.decompress(input, output, FlushDecompress::Sync).ok()?;
                    let (read, written) =
                        (context.total_in() - read, context.total_out() - written);
                    Some((read as usize, written as usize))
                })
            }
            Self::ZstdStream(context) => drain(&message, |input, output| {
                let status = context.run_on_buffers(input, output).ok()?;
                Some((status.bytes_read, status.bytes_written))
            }),
        }
    }
}

/// Feeds all of `input` to `run`, which says how much it read and how much it wrote.
fn drain(
    mut input: &[u8],
    mut run: impl FnMut(&[u8], &mut [u8]) -> Option<(usize, usize)>,
) -> Result<Option<Vec<u8>>, Lost> {
    let (mut payload, mut piece) = (Vec::new(), [0; 8 << 10]);
    loop {
        let (read, written) = run(input, &mut piece).ok_or(Lost)?;
        input = &input[read..];
        payload.extend_from_slice(&piece[..written]);
        match (read, written) {
            _ if payload.len() > MAX_PAYLOAD_BYTES => return Err(Lost),
            (0, 0) if input.is_empty() => return Ok((!payload.is_empty()).then_some(payload)),
            (0, 0) => return Err(Lost),
            _ => {}
        }
    }
}

const FLUSH: [u8; 4] = [0, 0, 0xff, 0xff];
