//! Receives a whole body, within its agent's share of memory and disk.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use http::HeaderMap;
use http_body_util::BodyExt;
use hyper::body::Body as _;
use outwarden_wire::compression::{Coding, Decompressor};
use tempfile::SpooledData;
use tokio::io::AsyncWriteExt;
use tokio::task::spawn_blocking;

use super::{Payload, Spool};
use crate::body::{Source, Watched};
use crate::failure::Failure;
use crate::limits::{self, BodyCap};
use crate::shares::{Account, Resource, Taken};

#[derive(Clone, Copy)]
pub(crate) struct Intake<'a> {
    pub(crate) account: &'a Arc<Account>,
    pub(crate) spool: &'a Path,
}

pub(crate) const UNKNOWN_COMPRESSION: &str =
    "The body is compressed in a way that cannot be checked, so send it uncompressed.";

impl Intake<'_> {
    pub(crate) async fn receive(self, body: impl Source, cap: BodyCap) -> Result<Payload, Failure> {
        let promised = body.size_hint().lower();
        if promised > cap.bytes {
            return Err(Failure::TooLarge(cap.bytes));
        }
        let mut body = Watched::new(body, limits::BODY_IDLE);
        let Some(first) = next_data(&mut body).await? else {
            return Ok(Payload::Memory(Bytes::new()));
        };
        match body.is_end_stream() && first.len() as u64 <= limits::SMALL_BODY {
            true => Ok(Payload::Memory(first)),
            // Boxed, since most bodies come in one piece.
            false => Box::pin(self.gather(first, body, promised, cap)).await,
        }
    }

    async fn gather(
        self,
        first: Bytes,
        mut body: Watched<impl Source>,
        promised: u64,
        cap: BodyCap,
    ) -> Result<Payload, Failure> {
        let (started, mut len, mut next) = (Instant::now(), 0, Some(first));
        let (mut memory, mut taken, mut file) =
            (Vec::new(), self.account.empty(Resource::Memory), None);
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
                    file = Some(self.create_file()?);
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
            return Ok(Payload::Memory(taken.attach(memory)));
        };
        file.flush().await.map_err(no_room)?;
        Ok(Payload::Spooled(Arc::new(Spool { file: file.into_std().await, _taken: taken }), 0..len))
    }

    /// With its `Content-Encoding` undone, unless that is unknown, broken or expands too far.
    pub(crate) async fn decompress(
        self,
        payload: &Payload,
        headers: &HeaderMap,
    ) -> Result<Option<Payload>, Failure> {
        let raw = payload.clone();
        let coding = match Coding::of(headers) {
            Some(Coding::Identity) => return Ok(Some(raw)),
            _ if raw.len() == 0 => return Ok(Some(raw)),
            // A brotli stream chooses its own window, which may take a gigabyte.
            None | Some(Coding::Brotli) => return Ok(None),
            Some(coding) => coding,
        };

        let permit = self.account.cpu_permit(limits::DECOMPRESSED_BODY).await;
        let mut output = tempfile::spooled_tempfile_in(limits::BODY_IN_MEMORY, self.spool);
        let expand = move || {
            let (_permit, limit) = (permit, limits::DECOMPRESSED_BODY as usize);
            let len = Decompressor::new(coding, &mut output, limit)?.copy(raw).ok()?;
            Some((output.into_inner(), len as u64))
        };
        Ok(match spawn_blocking(expand).await.ok().flatten() {
            Some((SpooledData::InMemory(cursor), len)) => {
                let taken = self.account.take(Resource::Memory, len)?;
                Some(Payload::Memory(taken.attach(cursor.into_inner())))
            }
            Some((SpooledData::OnDisk(file), len)) => {
                let spool = Spool { file, _taken: self.account.take(Resource::Disk, len)? };
                Some(Payload::Spooled(Arc::new(spool), 0..len))
            }
            None => None,
        })
    }

    /// Loads it into memory, and reserves what its JSON tree would take too.
    pub(crate) async fn document(self, payload: Payload) -> Result<(Bytes, Taken), Failure> {
        let unread = if matches!(payload, Payload::Memory(_)) { 0 } else { payload.len() };
        let mut taken = self.account.take(Resource::Memory, unread)?;
        let bytes = payload.into_bytes().await.map_err(no_room)?;
        let count = |mark| memchr::memchr_iter(mark, &bytes).count() as u64;
        let tree =
            limits::OBJECT_BYTES * count(b'{') + limits::VALUE_BYTES * (count(b',') + count(b'['));
        taken.resize(unread + bytes.len() as u64 + tree)?;
        Ok((bytes, taken))
    }

    fn create_file(self) -> Result<(tokio::fs::File, Taken), Failure> {
        let file = tempfile::tempfile_in(self.spool).map_err(no_room)?;
        Ok((file.into(), self.account.empty(Resource::Disk)))
    }
}

async fn next_data(body: &mut Watched<impl Source>) -> Result<Option<Bytes>, Failure> {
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
