//! A request's path as a server routes it.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// A percent-decoded path.
pub(crate) struct Path(String);

impl Path {
    pub(crate) fn new(encoded: &str) -> Self {
        Self(decoded(encoded).into_owned())
    }

    /// The path in lower case, so that no spelling of a route goes unread.
    pub(crate) fn folded(encoded: &str) -> Self {
        let mut path = Self::new(encoded);
        path.0.make_ascii_lowercase();
        path
    }

    /// The segments, with dot segments resolved and empty ones dropped.
    pub(crate) fn segments(&self) -> Vec<&str> {
        let mut segments = Vec::new();
        for segment in self.0.split('/') {
            match segment {
                "" | "." => {}
                ".." => drop(segments.pop()),
                _ => segments.push(segment),
            }
        }
        segments
    }
}

/// Whether dot segments take a path above the place where it starts.
pub fn climbs_out(encoded: &str) -> bool {
    let depth = decoded(encoded).split('/').try_fold(0_usize, |depth, segment| match segment {
        "" | "." => Some(depth),
        ".." => depth.checked_sub(1),
        _ => Some(depth + 1),
    });
    depth.is_none()
}

/// Whether some server would route a path to `prefix`, or below it.
pub fn is_below(encoded: &str, prefix: &str) -> bool {
    Path::folded(encoded).segments().starts_with(&Path::folded(prefix).segments())
}

pub(crate) fn decoded(path: &str) -> Cow<'_, str> {
    match path.contains('%') {
        true => percent_decode_str(path).decode_utf8_lossy(),
        false => Cow::Borrowed(path),
    }
}

/// The encoded path with `tail` in place of its last `count` segments.
pub(crate) fn with_tail(encoded: &str, count: usize, tail: &[&str]) -> String {
    let path = Path::new(encoded);
    let segments = path.segments();
    join(&[&segments[..segments.len().saturating_sub(count)], tail].concat())
}

/// The encoded path of these segments.
pub(crate) fn join(segments: &[&str]) -> String {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':').remove(b'@');
    segments.iter().map(|segment| format!("/{}", utf8_percent_encode(segment, ESCAPED))).collect()
}

/// Whether a segment is an API version, such as `v10` or `v26.0`.
pub(crate) fn is_version(segment: &str) -> bool {
    segment.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn segments_are_decoded_before_they_are_resolved() {
        assert_eq!(Path::new("/../a//b/%2e%2E/./c%2Fd/").segments(), ["a", "c", "d"]);
    }
}
