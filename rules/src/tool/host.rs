//! The host that a client would reach for a URL.

use std::net::{Ipv4Addr, Ipv6Addr};

use percent_encoding::percent_decode_str;
use unicode_normalization::UnicodeNormalization;

use super::catalogue::Category;

const DATABASE_SCHEMES: [&str; 7] =
    ["postgres", "postgresql", "mysql", "sqlite", "mongodb", "mongodb+srv", "redis"];
const WEB_SCHEMES: [&str; 5] = ["http", "https", "ws", "wss", "ftp"];

pub(super) enum Url {
    /// Every client reads this host in it.
    Plain(String),
    /// Clients differ, or it names no host. These are the ones that it may mean.
    Doubtful(Vec<String>),
    /// A path or a `file:` URL, which many tools take in place of a URL.
    File(String),
}

impl Url {
    /// What reading it touches. `None` for a scheme that is some server's own.
    pub(super) fn category(written: &str) -> Option<Category> {
        let scheme = split_scheme(written.trim()).0.to_ascii_lowercase();
        match Self::parse(written) {
            Self::File(_) => Some(Category::FileSystem),
            _ if DATABASE_SCHEMES.contains(&&*scheme) => Some(Category::Database),
            _ => {
                (scheme.is_empty() || WEB_SCHEMES.contains(&&*scheme)).then_some(Category::Network)
            }
        }
    }

    pub(super) fn parse(written: &str) -> Self {
        // Browsers drop these wherever they are.
        let url = written.trim_matches(|c| c <= ' ').replace(['\t', '\r', '\n'], "");
        let (scheme, rest) = split_scheme(&url);
        let is_path = url.starts_with(['/', '~', '.']) && !url.starts_with("//");
        if is_path || scheme.eq_ignore_ascii_case("file") {
            return Self::File(url);
        }

        let after_slashes = rest.trim_start_matches(['/', '\\']);
        let authority = after_slashes.split(['/', '?', '#']).next().unwrap_or_default();
        // A backslash ends the host for browsers, but not for Python or curl.
        let for_browsers = authority.split('\\').next().unwrap_or_default();
        let [host, other] =
            [for_browsers, authority].map(|authority| canonical(host_in(authority)));

        let is_web = WEB_SCHEMES.iter().any(|web| web.eq_ignore_ascii_case(scheme));
        let slashes = &rest[..rest.len() - after_slashes.len()];
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._:[]".contains(c);
        let (user, place) = authority.rsplit_once('@').unwrap_or(("", authority));
        if (is_web && slashes == "//" || scheme.is_empty() && slashes.is_empty() && user.is_empty())
            && url == written.trim()
            && user.chars().all(|c| is_plain(c) || c == '%')
            && place.chars().all(is_plain)
            && !host.is_empty()
        {
            Self::Plain(host)
        } else {
            Self::Doubtful(vec![host, other])
        }
    }
}

/// One spelling for each host: lower case, no final dot, and addresses in their usual form.
pub fn canonical(host: &str) -> String {
    let host = percent_decode_str(host).decode_utf8_lossy();
    let host = host.nfkc().collect::<String>().to_lowercase().replace('。', ".");
    let host = host.trim_end_matches('.');
    match host.trim_matches(['[', ']']).parse::<Ipv6Addr>() {
        Ok(address) => address.to_canonical().to_string(),
        Err(_) => ipv4(host).map_or_else(|| host.to_owned(), |address| address.to_string()),
    }
}

/// The scheme is empty where there is none, as in `example.org:8080/docs`.
fn split_scheme(url: &str) -> (&str, &str) {
    let is_scheme = |(scheme, rest): &(&str, &str)| {
        let port = rest.split(['/', '?', '#']).next().unwrap_or_default();
        WEB_SCHEMES.iter().any(|web| web.eq_ignore_ascii_case(scheme))
            || scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
                && port.parse::<u16>().is_err()
    };
    url.split_once(':').filter(is_scheme).unwrap_or(("", url))
}

fn host_in(authority: &str) -> &str {
    let place = authority.rsplit('@').next().unwrap_or_default();
    match place.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, _port)) if address.parse::<Ipv6Addr>().is_ok() => address,
        _ => place.split(':').next().unwrap_or_default(),
    }
}

/// Resolvers also take `0x7f.1` and `2130706433`, where the last number fills the bytes left.
fn ipv4(host: &str) -> Option<Ipv4Addr> {
    let number = |part: &str| match part.strip_prefix("0x") {
        Some(hex) => u32::from_str_radix(hex, 16).ok(),
        None => u32::from_str_radix(part, if part.starts_with('0') { 8 } else { 10 }).ok(),
    };
    let numbers: Vec<u32> = host.splitn(4, '.').map(number).collect::<Option<_>>()?;
    let (last, leading) = numbers.split_last()?;
    let mut octets = last.to_be_bytes();
    for (octet, number) in octets.iter_mut().zip(leading) {
        *octet = u8::try_from(*number).ok().filter(|_| *octet == 0)?;
    }
    Some(octets.into())
}
