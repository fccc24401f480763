//! A `sockaddr`, read from and written to the bytes that a program has it in.

use std::ffi::OsStr;
use std::net::{SocketAddr, SocketAddrV6};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

#[derive(Debug, PartialEq, Eq)]
pub enum Address<'a> {
    /// Connecting to this ends a connection.
    Unspecified,
    Ip(SocketAddr),
    /// A Unix socket in the file system.
    Path(&'a Path),
    /// An abstract Unix socket, another family, or too few bytes.
    Other,
}

impl<'a> Address<'a> {
    pub fn parse(bytes: &'a [u8]) -> Self {
        Self::known(bytes).unwrap_or(Self::Other)
    }

    fn known(bytes: &'a [u8]) -> Option<Self> {
        let (family, rest) = bytes.split_first_chunk()?;
        let port = || rest.first_chunk().copied().map(u16::from_be_bytes);
        match u16::from_ne_bytes(*family).into() {
            libc::AF_UNSPEC => Some(Self::Unspecified),
            libc::AF_INET => Some(Self::Ip((*rest.get(2..)?.first_chunk::<4>()?, port()?).into())),
            libc::AF_INET6 => {
                let (ip, scope) = rest.get(6..)?.split_first_chunk::<16>()?;
                let scope = scope.first_chunk().copied().map_or(0, u32::from_ne_bytes);
                Some(Self::Ip(SocketAddrV6::new((*ip).into(), port()?, 0, scope).into()))
            }
            libc::AF_UNIX => {
                let path = rest.split(|byte| *byte == 0).next().filter(|path| !path.is_empty())?;
                Some(Self::Path(Path::new(OsStr::from_bytes(path))))
            }
            _ => None,
        }
    }

    pub fn bytes_of(address: SocketAddr) -> Vec<u8> {
        let (family, port) = (|it: i32| (it as u16).to_ne_bytes(), address.port().to_be_bytes());
        match address {
            SocketAddr::V4(v4) => {
                [&family(libc::AF_INET)[..], &port, &v4.ip().octets(), &[0; 8]].concat()
            }
            SocketAddr::V6(v6) => {
                let (ip, scope) = (v6.ip().octets(), v6.scope_id().to_ne_bytes());
                [&family(libc::AF_INET6)[..], &port, &[0; 4], &ip, &scope].concat()
            }
        }
    }
}
