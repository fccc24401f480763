//! A CONNECT to the proxy, in the agent's name.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::plan::Proxy;

/// Longer than the server takes to look a name up and to dial it.
const DEADLINE: Duration = Duration::from_secs(30);
const HEAD_BYTES: usize = 4096;

/// A tunnel that has been asked for.
pub(super) struct Tunnel(TcpStream);

impl Tunnel {
    /// With no `target` it leads to the proxy itself, which then knows who is calling.
    pub(super) fn ask(proxy: &Proxy, target: Option<&str>, is_sandboxed: bool) -> io::Result<Self> {
        let Proxy { address, authority, authorization, .. } = proxy;
        let mut stream = TcpStream::connect_timeout(address, DEADLINE)?;
        stream.set_read_timeout(Some(DEADLINE))?;
        let target = target.unwrap_or("outwarden:0");
        let containment = if is_sandboxed { "isolated" } else { "contained" };
        let head = format!(
            "CONNECT {target} HTTP/1.1\r\nHost: {authority}\r\n\
             Proxy-Authorization: {authorization}\r\nOutwarden-Containment: {containment}\r\n\r\n"
        );
        stream.write_all(head.as_bytes())?;
        Ok(Self(stream))
    }

    pub(super) fn is_answered_within(&self, wait: Duration) -> bool {
        let wait = Timespec::try_from(wait).unwrap_or_default();
        poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&wait)) == Ok(1)
    }

    pub(super) fn opened(mut self) -> io::Result<TcpStream> {
        // A server that speaks first follows straight on, so no byte past the head may be taken.
        let (mut head, mut bytes) = (Vec::new(), [0; HEAD_BYTES]);
        while !head.ends_with(b"\r\n\r\n") {
            let count = self.0.peek(&mut bytes[head.len()..]).map_err(|_| ErrorKind::TimedOut)?;
            let seen = &mut bytes[..head.len() + count];
            let end =
                seen.windows(4).position(|it| it == b"\r\n\r\n").map_or(seen.len(), |at| at + 4);
            if count == 0 {
                return Err(ErrorKind::ConnectionRefused.into());
            }
            self.0.read_exact(&mut seen[head.len()..end])?;
            head = seen[..end].to_vec();
        }
        match head.starts_with(b"HTTP/1.1 200 ") {
            true => Ok(self.0),
            false => Err(ErrorKind::ConnectionRefused.into()),
        }
    }
}
