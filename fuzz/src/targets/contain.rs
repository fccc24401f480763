//! What a contained command hands to its supervisor: socket addresses and DNS queries.

use std::net::{IpAddr, SocketAddr, SocketAddrV6};
use std::os::unix::ffi::OsStrExt;

use outwarden_contain::{Address, Names};

pub(crate) fn address(input: &[u8]) {
    match Address::parse(input) {
        Address::Ip(address) => {
            // The family, the port and the address are where the kernel has them.
            let (written, ip) =
                (Address::bytes_of(address), if address.is_ipv4() { 4..8 } else { 8..24 });
            assert_eq!((&written[..4], &written[ip.clone()]), (&input[..4], &input[ip]));
            assert_eq!(Address::parse(&written), Address::Ip(address));
        }
        Address::Path(path) => {
            let path = path.as_os_str().as_bytes();
            assert!(!path.is_empty() && !path.contains(&0));
            assert!(matches!(input[2..].strip_prefix(path), Some([] | [0, ..])));
        }
        Address::Unspecified => assert_eq!(input[..2], [0, 0]),
        Address::Other => {}
    }

    let Some((&ip, &[a, b, c, d, ..])) = input.split_first_chunk::<16>() else { return };
    let (port, scope) = (u16::from_be_bytes([a, b]), u32::from_be_bytes([a, b, c, d]));
    let v6 = SocketAddrV6::new(ip.into(), port, 0, scope);
    for address in [SocketAddr::from(([a, b, c, d], port)), v6.into()] {
        assert_eq!(Address::parse(&Address::bytes_of(address)), Address::Ip(address));
    }
}

pub(crate) fn addresses() -> Vec<Vec<u8>> {
    let ips = ["127.0.0.1:8877", "[::ffff:192.0.2.1]:443", "[fe80::1%2]:22"];
    let unix = |path: &[u8]| [&1_u16.to_ne_bytes(), path].concat();
    let others = [unix(b"/run/docker.sock\0left over"), unix(b"a"), unix(b"\0bus"), vec![0; 16]];
    ips.map(|ip| Address::bytes_of(ip.parse().unwrap())).into_iter().chain(others).collect()
}

/// The input is a datagram, and then a name to ask for.
pub(crate) fn dns(input: &[u8]) {
    let mut names = Names::default();
    let first = resolve(&mut names, &query(b"first.test", A)).unwrap();
    resolve(&mut names, input);

    let is_fit = |label: &[u8]| (1..64).contains(&label.len());
    if input.len() < 250 && input.split(|byte| *byte == b'.').all(is_fit) {
        let found = resolve(&mut names, &query(input, A));
        assert_eq!(found.is_some(), input.iter().all(is_in_names));
        let name = found.and_then(|address| names.name_of(address));
        assert!(name.is_none_or(|name| name.as_bytes() == input.to_ascii_lowercase()));
        assert_eq!(resolve(&mut names, &query(&input.to_ascii_uppercase(), A)), found);
        assert_eq!(resolve(&mut names, &query(input, AAAA)), None);
    }
    assert_eq!(names.name_of(first), Some("first.test"));
}

pub(crate) fn queries() -> Vec<Vec<u8>> {
    let names = [&b"API.telegram.org"[..], b"_imap._tcp.a-b.test", b"a:1 HTTP/1.1\r\nb.test"];
    // With EDNS, as resolvers send it.
    let mut extended = [query(names[0], A), vec![0, 0, 41, 4, 208, 0, 0, 0, 0, 0, 0]].concat();
    extended[11] = 1;
    let plain = names.into_iter().flat_map(|name| [name.into(), query(name, A), query(name, AAAA)]);
    plain.chain([extended]).collect()
}

const A: u8 = 1;
const AAAA: u8 = 28;

fn query(name: &[u8], kind: u8) -> Vec<u8> {
    let labels = name.split(|byte| *byte == b'.').flat_map(|it| [&[it.len() as u8], it].concat());
    let header = [7, 7, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0];
    header.into_iter().chain(labels).chain([0, 0, kind, 0, 1]).collect()
}

/// The address in the answer, if there is one.
fn resolve(names: &mut Names, query: &[u8]) -> Option<IpAddr> {
    let answer = names.answer(query)?;
    assert_eq!(answer[..2], query[..2]);
    assert!(answer.len() <= 512, "it does not fit a plain datagram");
    assert_eq!(names.answer(&answer), None, "an answer is answered");
    assert_eq!(names.answer(query).as_ref(), Some(&answer));

    let address = IpAddr::from(*answer.last_chunk::<4>().filter(|_| answer[6..8] != [0, 0])?);
    let name = names.name_of(address).unwrap();
    assert!(name.as_bytes().iter().all(is_in_names), "{name:?} would break a request line");
    Some(address)
}

fn is_in_names(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-_.".contains(byte)
}
