//! Replaces real values in what an upstream sends back.

use std::cmp::Reverse;
use std::mem;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue};
use memchr::memchr;
use memchr::memmem::Finder;
use serde_json::Value;

use crate::params::form_encode;

/// A body may come cut anywhere. Only an end that could be the start of a value is held back.
pub struct Scrubber {
    echoes: Vec<Echo>,
    held: Vec<u8>,
}

/// One spelling of a real value.
struct Echo {
    real: Finder<'static>,
    shown: String,
}

impl Scrubber {
    /// Takes each real value with what to show for it.
    pub fn new(values: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut echoes = Vec::new();
        for (real, shown) in values.into_iter().filter(|(real, _)| !real.is_empty()) {
            let quoted = Value::from(real.as_str()).to_string();
            let json = quoted[1..quoted.len() - 1].to_owned();
            let mut spellings = vec![json.replace('/', "\\/"), json, form_encode(&real), real];
            spellings.sort_unstable();
            spellings.dedup();
            echoes.extend(spellings.iter().map(|spelling| Echo {
                real: Finder::new(spelling).into_owned(),
                shown: shown.clone(),
            }));
        }
        Self { echoes, held: Vec::new() }
    }

    /// Whether what comes out is always as long as what went in.
    pub fn keeps_length(&self) -> bool {
        self.echoes.iter().all(|echo| echo.real.needle().len() == echo.shown.len())
    }

    pub fn headers(&self, headers: &mut HeaderMap) {
        for value in headers.values_mut() {
            if let (Some(clean), _) = self.replace(value.as_bytes(), true) {
                *value = HeaderValue::try_from(clean).unwrap_or(HeaderValue::from_static(""));
            }
        }
    }

    pub fn whole(&self, bytes: Vec<u8>) -> Vec<u8> {
        self.replace(&bytes, true).0.unwrap_or(bytes)
    }

    /// All that may go on, now that `piece` has come.
    pub fn piece(&mut self, piece: Bytes) -> Bytes {
        let bytes: Bytes =
            if self.held.is_empty() { piece } else { [&self.held, &piece[..]].concat().into() };
        let (clean, used) = self.replace(&bytes, false);
        self.held = bytes[used..].to_vec();
        clean.map_or_else(|| bytes.slice(..used), Bytes::from)
    }

    /// What was held back, once no more will come.
    pub fn end(&mut self) -> Bytes {
        let held = mem::take(&mut self.held);
        self.whole(held).into()
    }

    /// How many of `bytes` are settled, after what they become if that differs.
    fn replace(&self, bytes: &[u8], is_last: bool) -> (Option<Vec<u8>>, usize) {
        let unsettled = |from| if is_last { bytes.len() } else { self.open_end(bytes, from) };
        let mut next: Vec<_> = self.echoes.iter().map(|echo| echo.real.find(bytes)).collect();
        let (mut clean, mut copied, mut settled) = (Vec::new(), 0, unsettled(0));
        loop {
            let found = self.echoes.iter().zip(&next).filter_map(|(echo, at)| Some((echo, (*at)?)));
            let first = found.min_by_key(|(echo, at)| (*at, Reverse(echo.real.needle().len())));
            let Some((echo, at)) = first.filter(|(_, at)| *at < settled) else { break };
            clean.extend_from_slice(&bytes[copied..at]);
            clean.extend_from_slice(echo.shown.as_bytes());
            copied = at + echo.real.needle().len();
            if copied > settled {
                settled = unsettled(copied);
            }
            for (echo, at) in self.echoes.iter().zip(&mut next) {
                if at.is_some_and(|at| at < copied) {
                    *at = echo.real.find(&bytes[copied..]).map(|at| copied + at);
                }
            }
        }
        if copied == 0 {
            return (None, settled);
        }
        clean.extend_from_slice(&bytes[copied..settled]);
        (Some(clean), settled)
    }

    /// The first place, at or after `from`, where a value may begin that `bytes` cut short.
    ///
    /// Only the first character is compared. An agent sees where its response is cut, and could
    /// otherwise have guesses echoed and learn the value one character at a time.
    fn open_end(&self, bytes: &[u8], from: usize) -> usize {
        let starts = self.echoes.iter().filter_map(|echo| {
            let real = echo.real.needle();
            let is_in_tokens = |byte: &&u8| {
                byte.is_ascii_alphanumeric() || b"-_.~+/=:%\\".contains(byte) || real.contains(byte)
            };
            let run = bytes[from..].iter().rev().take(real.len() - 1).take_while(is_in_tokens);
            let earliest = bytes.len() - run.count();
            memchr(real[0], &bytes[earliest..]).map(|at| earliest + at)
        });
        starts.min().unwrap_or(bytes.len())
    }
}
