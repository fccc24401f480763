//! A body that is held whole so that it can be judged first, in bounded memory whatever its size.

mod intake;

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures_util::stream;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use outwarden_wire::Piece;
use tokio::task::spawn_blocking;

pub(crate) use self::intake::{Intake, UNKNOWN_COMPRESSION};
use crate::body::{self, Body};
use crate::limits;
use crate::shares::Taken;

#[derive(Clone)]
pub(crate) enum Payload {
    Memory(Bytes),
    Spooled(Arc<Spool>, Range<u64>),
    /// A rewritten upload: new bytes between parts of the file.
    Joined(VecDeque<Self>),
}

/// A file that has no name, and so cannot outlive the process.
pub(crate) struct Spool {
    file: File,
    _taken: Taken,
}

impl Payload {
    pub(crate) fn len(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::Spooled(_, range) => range.end - range.start,
            Self::Joined(parts) => parts.iter().map(Self::len).sum(),
        }
    }

    /// A new body, from pieces that refer to this one.
    pub(crate) fn assemble(&self, pieces: Vec<Piece>) -> Self {
        let parts = pieces.into_iter().map(|piece| match piece {
            Piece::New(bytes) => Self::Memory(bytes),
            Piece::Original(range) => self.slice(range),
        });
        let mut joined = Self::Joined(parts.collect());
        let mut bytes = Vec::new();
        match self {
            Self::Memory(_) if joined.read_to_end(&mut bytes).is_ok() => Self::Memory(bytes.into()),
            _ => joined,
        }
    }

    fn slice(&self, Range { start, end }: Range<u64>) -> Self {
        let (start, end) = (start.min(self.len()), end.min(self.len()));
        match self {
            Self::Memory(bytes) => Self::Memory(bytes.slice(start as usize..end as usize)),
            Self::Spooled(spool, own) => {
                Self::Spooled(spool.clone(), own.start + start..own.start + end)
            }
            Self::Joined(parts) => {
                let slices = parts.iter().scan(0, |offset, part| {
                    let slice =
                        part.slice(start.saturating_sub(*offset)..end.saturating_sub(*offset));
                    *offset += part.len();
                    Some(slice)
                });
                Self::Joined(slices.collect())
            }
        }
    }

    pub(crate) async fn into_bytes(self) -> io::Result<Bytes> {
        match self {
            Self::Memory(bytes) => Ok(bytes),
            spooled => Ok(spooled.next_chunk(usize::MAX).await?.0),
        }
    }

    pub(crate) fn into_body(self) -> Body {
        if let Self::Memory(bytes) = self {
            return body::full(bytes);
        }
        let chunks = stream::try_unfold(self, async |rest| {
            let (chunk, rest) = rest.next_chunk(limits::FILE_CHUNK).await?;
            Ok((!chunk.is_empty()).then(|| (Frame::data(chunk), rest)))
        });
        StreamBody::new(chunks).boxed_unsync()
    }

    /// Up to `size` bytes, read off the async threads, and what is left.
    async fn next_chunk(mut self, size: usize) -> io::Result<(Bytes, Self)> {
        let mut chunk = vec![0; self.len().min(size as u64) as usize];
        spawn_blocking(move || self.read_exact(&mut chunk).map(|()| (chunk.into(), self))).await?
    }
}

/// Reading consumes it, so read a clone. Reading a spooled payload blocks.
impl Read for Payload {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.len().min(buffer.len() as u64) as usize;
        match self {
            Self::Memory(bytes) => bytes.copy_to_slice(&mut buffer[..wanted]),
            Self::Spooled(spool, range) => {
                spool.file.read_exact_at(&mut buffer[..wanted], range.start)?;
                range.start += wanted as u64;
            }
            Self::Joined(parts) => {
                while parts.pop_front_if(|part| part.len() == 0).is_some() {}
                return parts.front_mut().map_or(Ok(0), |part| part.read(buffer));
            }
        }
        Ok(wanted)
    }
}
