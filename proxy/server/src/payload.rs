//! A body that is held whole so that it can be judged first, in bounded memory whatever its size.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use futures_util::stream;
use http::{HeaderMap, header};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Body as _, Frame, Incoming};
use outwarden_wire::Piece;
use tempfile::SpooledData;
use tokio::io::AsyncWriteExt;
use tokio::task::spawn_blocking;

use crate::answer::Failure;
use crate::body::{self, Body, Watched};
use crate::limits;

#[derive(Clone)]
pub(crate) enum Payload {
    Memory(Bytes),
    /// Part of a file that has no name, and so cannot outlive the process.
    Spooled(Arc<File>, Range<u64>),
    /// A rewritten upload: new bytes between parts of the file.
    Joined(VecDeque<Self>),
}

impl Payload {
    pub(crate) async fn receive(body: Incoming, limit: u64, spool: &Path) -> Result<Self, Failure> {
        if body.size_hint().lower() > limit {
            return Err(Failure::TooLarge(limit));
        }
        let no_room = |error: io::Error| Failure::NoRoom(error.to_string());
        let mut body = Watched::new(body, limits::BODY_IDLE);
        let (mut memory, mut file, mut len) = (Vec::new(), None, 0);
        while let Some(frame) = body.frame().await {
            let Ok(data) = frame.map_err(|_| Failure::BodyCut)?.into_data() else { continue };
            if len == 0 && body.is_end_stream() {
                return Ok(Self::Memory(data));
            }
            len += data.len() as u64;
            if len > limit {
                return Err(Failure::TooLarge(limit));
            }
            memory.extend_from_slice(&data);
            if memory.len() > limits::BODY_IN_MEMORY {
                let file = match &mut file {
                    Some(file) => file,
                    None => file.insert(tokio::fs::File::from(
                        tempfile::tempfile_in(spool).map_err(no_room)?,
                    )),
                };
                file.write_all(&memory).await.map_err(no_room)?;
                memory.clear();
            }
        }
        let Some(mut file) = file else { return Ok(Self::Memory(memory.into())) };
        file.write_all(&memory).await.map_err(no_room)?;
        file.flush().await.map_err(no_room)?;
        Ok(Self::Spooled(Arc::new(file.into_std().await), 0..len))
    }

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
            Self::Spooled(file, own) => {
                Self::Spooled(file.clone(), own.start + start..own.start + end)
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

    /// With its `Content-Encoding` undone.
    pub(crate) async fn decompressed(
        &self,
        headers: &HeaderMap,
        spool: &Path,
    ) -> Result<Self, Compressed> {
        let mut encodings = headers.get_all(header::CONTENT_ENCODING).iter();
        let Some(encoding) = encodings.next() else { return Ok(self.clone()) };
        let raw = self.clone();
        let decoder: Box<dyn Read + Send> = match &*encoding.as_bytes().to_ascii_lowercase() {
            _ if encodings.next().is_some() => return Err(Compressed),
            _ if self.len() == 0 => return Ok(raw),
            b"" | b"identity" => return Ok(raw),
            b"gzip" | b"x-gzip" => Box::new(MultiGzDecoder::new(raw)),
            b"deflate" => Box::new(ZlibDecoder::new(raw)),
            b"zstd" => Box::new(zstd::Decoder::new(raw).map_err(|_| Compressed)?),
            _ => return Err(Compressed),
        };

        let mut output = tempfile::spooled_tempfile_in(limits::BODY_IN_MEMORY, spool);
        let copy = move || {
            let len =
                io::copy(&mut decoder.take(limits::DECOMPRESSED_BODY + 1), &mut output).ok()?;
            (len <= limits::DECOMPRESSED_BODY).then(|| match output.into_inner() {
                SpooledData::InMemory(cursor) => Self::Memory(cursor.into_inner().into()),
                SpooledData::OnDisk(file) => Self::Spooled(Arc::new(file), 0..len),
            })
        };
        spawn_blocking(copy).await.ok().flatten().ok_or(Compressed)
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

/// Reading uses it up, so read a clone. A spooled payload blocks.
impl Read for Payload {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.len().min(buffer.len() as u64) as usize;
        match self {
            Self::Memory(bytes) => bytes.copy_to_slice(&mut buffer[..wanted]),
            Self::Spooled(file, range) => {
                file.read_exact_at(&mut buffer[..wanted], range.start)?;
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

#[derive(Debug, thiserror::Error)]
#[error("The body is compressed in a way that cannot be checked, so send it uncompressed.")]
pub(crate) struct Compressed;
