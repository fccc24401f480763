//! A body that is held whole so that it can be judged first, in bounded memory whatever its size.

use std::collections::VecDeque;
use std::error::Error;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::Instant;

use bytes::{Buf, Bytes};
use futures_util::stream;
use http::HeaderMap;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Body as _, Frame};
use outwarden_wire::Piece;
use outwarden_wire::compression::{Coding, Decompressor};
use tempfile::SpooledData;
use tokio::io::AsyncWriteExt;
use tokio::task::spawn_blocking;

use crate::body::{self, Body, IdleTimeout, Source};
use crate::failure::Failure;
use crate::limits::{self, BodyCap};
use crate::shares::{Account, Resource, SharePermit};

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
    _taken: SharePermit,
}

impl Payload {
    /// Reads a whole body, within the account's share of memory and disk.
    pub(crate) async fn receive(
        body: impl Source,
        cap: BodyCap,
        account: &Arc<Account>,
    ) -> Result<Self, Failure> {
        let promised = body.size_hint().lower();
        if promised > cap.bytes {
            return Err(Failure::TooLarge(cap.bytes));
        }
        let mut body = IdleTimeout::new(body, limits::BODY_IDLE);
        let Some(first) = next_data(&mut body).await? else {
            return Ok(Self::Memory(Bytes::new()));
        };
        match body.is_end_stream() && first.len() as u64 <= limits::SMALL_BODY {
            true => Ok(Self::Memory(first)),
            // Boxed, since most bodies come in one piece.
            false => Box::pin(Self::gather(first, body, promised, cap, account)).await,
        }
    }

    async fn gather(
        first: Bytes,
        mut body: IdleTimeout<impl Source>,
        promised: u64,
        cap: BodyCap,
        account: &Arc<Account>,
    ) -> Result<Self, Failure> {
        let (started, mut len, mut next) = (Instant::now(), 0, Some(first));
        let (mut memory, mut taken, mut file) = (Vec::new(), account.empty(Resource::Memory), None);
        while let Some(data) = next {
            len += data.len() as u64;
            if len > cap.bytes {
                return Err(Failure::TooLarge(cap.bytes));
            } else if started.elapsed() > limits::body_deadline(len) {
                return Err(Failure::BodyCut);
            }
            let expected = len.max(promised);
            if file.is_none() && expected > memory.capacity() as u64 {
                let room = if promised >= len { promised } else { len.next_power_of_two() };
                if expected > cap.in_memory {
                    let created = tempfile::tempfile_in(account.spool()).map_err(no_room)?;
                    file = Some((tokio::fs::File::from(created), account.empty(Resource::Disk)));
                } else {
                    taken.resize(room)?;
                    memory.try_reserve_exact(room as usize - memory.len()).map_err(no_room)?;
                }
            }
            memory.extend_from_slice(&data);
            next = next_data(&mut body).await?;
            if let Some((file, on_disk)) = &mut file
                && (memory.len() >= limits::FILE_CHUNK || next.is_none())
            {
                on_disk.resize(expected)?;
                file.write_all(&memory).await.map_err(no_room)?;
                memory.clear();
            }
        }
        let Some((mut file, taken)) = file else {
            return Ok(Self::Memory(taken.attach(memory)));
        };
        file.flush().await.map_err(no_room)?;
        Ok(Self::Spooled(Arc::new(Spool { file: file.into_std().await, _taken: taken }), 0..len))
    }

    /// With its `Content-Encoding` undone, unless that is unknown, broken or expands too far.
    pub(crate) async fn decompress(
        &self,
        headers: &HeaderMap,
        account: &Arc<Account>,
    ) -> Result<Option<Self>, Failure> {
        let coding = match Coding::of(headers) {
            Some(Coding::Identity) => return Ok(Some(self.clone())),
            _ if self.len() == 0 => return Ok(Some(self.clone())),
            // A brotli stream chooses its own window, which may take a gigabyte.
            None | Some(Coding::Brotli) => return Ok(None),
            Some(coding) => coding,
        };

        let (permit, raw) = (account.cpu_permit(limits::DECOMPRESSED_BODY).await, self.clone());
        let mut output = tempfile::spooled_tempfile_in(limits::BODY_IN_MEMORY, account.spool());
        let expand = move || {
            let (_permit, limit) = (permit, limits::DECOMPRESSED_BODY as usize);
            let len = Decompressor::new(coding, &mut output, limit)?.copy(raw).ok()?;
            Some((output.into_inner(), len as u64))
        };
        Ok(match spawn_blocking(expand).await.ok().flatten() {
            Some((SpooledData::InMemory(cursor), len)) => {
                let taken = account.take(Resource::Memory, len)?;
                Some(Self::Memory(taken.attach(cursor.into_inner())))
            }
            Some((SpooledData::OnDisk(file), len)) => {
                let spool = Spool { file, _taken: account.take(Resource::Disk, len)? };
                Some(Self::Spooled(Arc::new(spool), 0..len))
            }
            None => None,
        })
    }

    /// Loads it into memory, and reserves what its JSON tree would take too.
    pub(crate) async fn into_document(
        self,
        account: &Arc<Account>,
    ) -> Result<(Bytes, SharePermit), Failure> {
        let unread = if matches!(self, Self::Memory(_)) { 0 } else { self.len() };
        let mut taken = account.take(Resource::Memory, unread)?;
        let bytes = self.into_bytes().await.map_err(no_room)?;
        let count = |mark| memchr::memchr_iter(mark, &bytes).count() as u64;
        let tree =
            limits::OBJECT_BYTES * count(b'{') + limits::VALUE_BYTES * (count(b',') + count(b'['));
        taken.resize(unread + bytes.len() as u64 + tree)?;
        Ok((bytes, taken))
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
        let Self::Memory(_) = self else { return joined };
        let mut bytes = vec![0; joined.len() as usize];
        if joined.read_exact(&mut bytes).is_ok() { Self::Memory(bytes.into()) } else { joined }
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

async fn next_data(body: &mut IdleTimeout<impl Source>) -> Result<Option<Bytes>, Failure> {
    while let Some(frame) = body.frame().await {
        if let Ok(data) = frame.map_err(|_| Failure::BodyCut)?.into_data() {
            return Ok(Some(data));
        }
    }
    Ok(None)
}

fn no_room(error: impl Error) -> Failure {
    Failure::NoRoom(error.to_string())
}

pub(crate) const UNKNOWN_COMPRESSION: &str =
    "The body is compressed in a way that cannot be checked, so send it uncompressed.";
