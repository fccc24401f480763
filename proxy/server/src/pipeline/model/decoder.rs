//! Undoes an answer's `Content-Encoding` piece by piece.

use std::io::{self, ErrorKind, Write};
use std::mem;

use brotli_decompressor::DecompressorWriter;
use bytes::Bytes;
use flate2::write::{MultiGzDecoder, ZlibDecoder};
use http::{HeaderMap, header};
use outwarden_wire::model::answer::Broken;

use crate::limits;

pub(super) enum Decoder {
    Identity,
    Gzip(Box<MultiGzDecoder<Capped>>),
    Deflate(ZlibDecoder<Capped>),
    Zstd(zstd::stream::write::Decoder<'static, Capped>),
    Brotli(Box<DecompressorWriter<Capped>>),
}

impl Decoder {
    /// Gives nothing for an encoding that is unknown, or for several.
    pub(super) fn undoing(headers: &HeaderMap) -> Option<Self> {
        let mut encodings = headers.get_all(header::CONTENT_ENCODING).iter();
        let Some(encoding) = encodings.next() else { return Some(Self::Identity) };
        let output = Capped::default();
        Some(match &*encoding.as_bytes().to_ascii_lowercase() {
            _ if encodings.next().is_some() => return None,
            b"" | b"identity" => Self::Identity,
            b"gzip" | b"x-gzip" => Self::Gzip(Box::new(MultiGzDecoder::new(output))),
            b"deflate" => Self::Deflate(ZlibDecoder::new(output)),
            b"br" => Self::Brotli(Box::new(DecompressorWriter::new(output, limits::RELAY_BUFFER))),
            b"zstd" => {
                let mut decoder = zstd::stream::write::Decoder::new(output).ok()?;
                decoder.window_log_max(limits::ZSTD_WINDOW.ilog2()).ok()?;
                Self::Zstd(decoder)
            }
            _ => return None,
        })
    }

    /// All that can be decoded once `piece` has come.
    pub(super) fn decode(&mut self, piece: &Bytes) -> Result<Bytes, Broken> {
        let output = match self {
            Self::Identity => return Ok(piece.clone()),
            Self::Gzip(decoder) => feed(decoder, piece)?.get_mut(),
            Self::Deflate(decoder) => feed(decoder, piece)?.get_mut(),
            Self::Zstd(decoder) => feed(decoder, piece)?.get_mut(),
            Self::Brotli(decoder) => feed(decoder, piece)?.get_mut(),
        };
        Ok(mem::take(&mut output.0).into())
    }
}

fn feed<'a, W: Write>(decoder: &'a mut W, piece: &[u8]) -> Result<&'a mut W, Broken> {
    match decoder.write_all(piece).and_then(|()| decoder.flush()) {
        Ok(()) => Ok(decoder),
        Err(error) if error.kind() == ErrorKind::OutOfMemory => Err(Broken::TooLarge),
        Err(_) => Err(Broken::Unreadable),
    }
}

/// A few compressed bytes can stand for gigabytes.
#[derive(Default)]
pub(super) struct Capped(Vec<u8>);

impl Write for Capped {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > limits::MODEL_ANSWER {
            return Err(ErrorKind::OutOfMemory.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decoder(encoding: &str) -> Decoder {
        let headers = [(header::CONTENT_ENCODING, encoding.parse().unwrap())];
        Decoder::undoing(&headers.into_iter().collect()).unwrap()
    }

    #[test]
    fn every_encoding_is_decoded_a_byte_at_a_time() {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        gzip.write_all(b"ha").unwrap();
        let mut deflate = flate2::write::ZlibEncoder::new(Vec::new(), Default::default());
        deflate.write_all(b"haha").unwrap();
        for (encoding, bytes) in [
            ("gzip", gzip.finish().unwrap().repeat(2)),
            ("deflate", deflate.finish().unwrap()),
            ("zstd", zstd::encode_all(&b"haha"[..], 0).unwrap()),
            ("br", b"\x8b\x01\x80haha\x03".to_vec()),
        ] {
            let mut decoder = decoder(encoding);
            let pieces = bytes.iter().map(|byte| decoder.decode(&vec![*byte].into()).unwrap());
            assert_eq!(pieces.flatten().collect::<Vec<_>>(), b"haha", "{encoding}");
        }
    }

    #[test]
    fn output_is_capped() {
        let bomb = zstd::encode_all(&vec![0; limits::MODEL_ANSWER + 1][..], 1).unwrap();
        assert!(matches!(decoder("zstd").decode(&bomb.into()), Err(Broken::TooLarge)));
    }
}
