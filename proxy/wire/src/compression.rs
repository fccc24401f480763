//! Decompression of request bodies, models' answers and socket messages, with a cap on the output.

use std::io::{self, ErrorKind, Read, Write};
use std::mem;

use brotli_decompressor::DecompressorWriter;
use bytes::Bytes;
use flate2::write::{MultiGzDecoder, ZlibDecoder};
use http::{HeaderMap, header};
use zstd::stream::{raw, zio};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coding {
    Identity,
    Gzip,
    Zlib,
    Brotli,
    /// A stream that needs a window of more bytes than this is corrupt.
    Zstd {
        window: usize,
    },
}

impl Coding {
    /// A body's `Content-Encoding`. None for one that is unknown, or for several.
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let mut encodings = headers.get_all(header::CONTENT_ENCODING).iter();
        let Some(encoding) = encodings.next() else { return Some(Self::Identity) };
        Some(match &*encoding.as_bytes().to_ascii_lowercase() {
            _ if encodings.next().is_some() => return None,
            b"" | b"identity" => Self::Identity,
            b"gzip" | b"x-gzip" => Self::Gzip,
            b"deflate" => Self::Zlib,
            b"br" => Self::Brotli,
            // The most that HTTP allows (RFC 9659).
            b"zstd" => Self::Zstd { window: 8 << 20 },
            _ => return None,
        })
    }
}

/// Decompresses a stream piece by piece, or [all at once](Self::copy) into a `W`.
pub struct Decompressor<W: Write = Vec<u8>>(Box<Codec<Capped<W>>>);

impl Decompressor {
    /// All that can be decoded once `piece` has come. The limit applies to each piece by itself.
    pub fn decode(&mut self, piece: &Bytes) -> Result<Bytes, Undecodable> {
        if matches!(*self.0, Codec::Identity(_)) {
            return Ok(piece.clone());
        }
        self.writer().write_all(piece)?;
        self.writer().flush()?;
        let output = self.output();
        output.written = 0;
        Ok(mem::take(&mut output.inner).into())
    }
}

impl<W: Write> Decompressor<W> {
    pub fn new(coding: Coding, output: W, limit: usize) -> Option<Self> {
        let output = Capped { inner: output, written: 0, limit };
        Some(Self(Box::new(match coding {
            Coding::Identity => Codec::Identity(output),
            Coding::Gzip => Codec::Gzip(MultiGzDecoder::new(output)),
            Coding::Zlib => Codec::Zlib(ZlibDecoder::new(output)),
            Coding::Brotli => Codec::Brotli(Box::new(DecompressorWriter::new(output, 16 << 10))),
            Coding::Zstd { window } => {
                let mut context = raw::Decoder::new().ok()?;
                context.set_parameter(raw::DParameter::WindowLogMax(window.ilog2())).ok()?;
                Codec::Zstd(zio::Writer::new(output, context))
            }
        })))
    }

    /// Decompresses all of `input`, and gives the length of the output.
    pub fn copy(mut self, mut input: impl Read) -> Result<usize, Undecodable> {
        io::copy(&mut input, self.writer())?;
        match &mut *self.0 {
            Codec::Identity(_) => {}
            Codec::Gzip(decoder) => decoder.try_finish()?,
            Codec::Zlib(decoder) => decoder.try_finish()?,
            Codec::Brotli(decoder) => decoder.close()?,
            Codec::Zstd(decoder) => decoder.finish()?,
        }
        Ok(self.output().written)
    }

    fn writer(&mut self) -> &mut dyn Write {
        match &mut *self.0 {
            Codec::Identity(output) => output,
            Codec::Gzip(decoder) => decoder,
            Codec::Zlib(decoder) => decoder,
            Codec::Brotli(decoder) => decoder,
            Codec::Zstd(decoder) => decoder,
        }
    }

    fn output(&mut self) -> &mut Capped<W> {
        match &mut *self.0 {
            Codec::Identity(output) => output,
            Codec::Gzip(decoder) => decoder.get_mut(),
            Codec::Zlib(decoder) => decoder.get_mut(),
            Codec::Brotli(decoder) => decoder.get_mut(),
            Codec::Zstd(decoder) => decoder.writer_mut(),
        }
    }
}

#[derive(Debug)]
pub enum Undecodable {
    TooLarge,
    Corrupt,
}

impl From<io::Error> for Undecodable {
    fn from(error: io::Error) -> Self {
        if error.kind() == ErrorKind::OutOfMemory { Self::TooLarge } else { Self::Corrupt }
    }
}

enum Codec<W: Write> {
    Identity(W),
    Gzip(MultiGzDecoder<W>),
    Zlib(ZlibDecoder<W>),
    Brotli(Box<DecompressorWriter<W>>),
    Zstd(zio::Writer<W, raw::Decoder<'static>>),
}

/// A few compressed bytes can stand for gigabytes.
struct Capped<W> {
    inner: W,
    written: usize,
    limit: usize,
}

impl<W: Write> Write for Capped<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.written += bytes.len();
        if self.written > self.limit {
            return Err(ErrorKind::OutOfMemory.into());
        }
        self.inner.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: usize = 1 << 20;

    fn decoder(encoding: &str) -> Decompressor {
        let headers = [(header::CONTENT_ENCODING, encoding.parse().unwrap())];
        let coding = Coding::of(&headers.into_iter().collect()).unwrap();
        Decompressor::new(coding, Vec::new(), LIMIT).unwrap()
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
            let copy = |bytes: &[u8]| self::decoder(encoding).copy(bytes).ok();
            assert_eq!(
                (copy(&bytes), copy(&[&bytes[..], b"more bytes"].concat())),
                (Some(4), None)
            );
        }
    }

    #[test]
    fn output_is_capped() {
        let bomb = zstd::encode_all(&vec![0; LIMIT + 1][..], 1).unwrap();
        assert!(matches!(decoder("zstd").decode(&bomb.into()), Err(Undecodable::TooLarge)));
    }
}
