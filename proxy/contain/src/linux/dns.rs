//! A sandbox's name server, which asks nobody.
//!
//! Each name gets a made-up address. A connection to it goes to the proxy under that name, and only
//! there, if the rules allow the name, is it looked up.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::{io, thread};

use parking_lot::Mutex;
use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};
use socket2::{Domain, Type};

use super::network::Network;

pub(super) const RESOLV_CONF: &str = "nameserver 127.0.0.1\n";
/// In the range that is kept for benchmarks, which other proxies use in the same way.
const FIRST: u32 = Ipv4Addr::new(198, 18, 0, 1).to_bits();
/// After this many, the oldest name gives up its address.
const NAMES: usize = 65_000;
const TTL_SECONDS: u32 = 60;

pub(super) fn serve(network: &Network, names: Arc<Mutex<Names>>) -> io::Result<()> {
    let socket = network.socket(Domain::IPV4, Type::DGRAM)?;
    socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 53)).into())?;
    let (socket, mut query) = (UdpSocket::from(socket), [0; 1232]);
    thread::spawn(move || {
        loop {
            let Ok((length, asker)) = socket.recv_from(&mut query) else { continue };
            let answer = names.lock().answer(&query[..length]);
            // An asker that hears nothing asks again.
            let _ = answer.map(|answer| socket.send_to(&answer, asker));
        }
    });
    Ok(())
}

#[derive(Default)]
pub struct Names {
    by_address: HashMap<u32, String>,
    by_name: HashMap<String, u32>,
    given: usize,
}

impl Names {
    /// `None` for what is no query.
    pub fn answer(&mut self, query: &[u8]) -> Option<Vec<u8>> {
        let query = Packet::parse(query).ok().filter(|it| !it.has_flags(PacketFlag::RESPONSE))?;
        let (mut reply, question) = (Packet::new_reply(query.id()), query.questions.first()?);
        reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
        reply.questions.push(question.clone());

        // The name will stand in a request's first line.
        let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_".contains(byte);
        let name = question.qname.to_string().to_ascii_lowercase();
        if name.is_empty() || !question.qname.as_bytes().flatten().all(is_plain) {
            *reply.rcode_mut() = RCODE::NameError;
        } else if question.qtype == QTYPE::TYPE(TYPE::A) {
            let address = RData::A(self.address_of(name).into());
            let record =
                ResourceRecord::new(question.qname.clone(), CLASS::IN, TTL_SECONDS, address);
            reply.answers.push(record);
        }
        reply.build_bytes_vec_compressed().ok()
    }

    pub fn name_of(&self, address: IpAddr) -> Option<&str> {
        let IpAddr::V4(address) = address else { return None };
        self.by_address.get(&address.to_bits()).map(String::as_str)
    }

    fn address_of(&mut self, name: String) -> Ipv4Addr {
        if let Some(address) = self.by_name.get(&name) {
            return Ipv4Addr::from_bits(*address);
        }
        let address = FIRST + (self.given % NAMES) as u32;
        self.given += 1;
        if let Some(oldest) = self.by_address.insert(address, name.clone()) {
            self.by_name.remove(&oldest);
        }
        self.by_name.insert(name, address);
        Ipv4Addr::from_bits(address)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_keeps_its_address_until_the_table_is_full() {
        let mut names = Names::default();
        let first = names.address_of("first.example".into());
        (1..NAMES).for_each(|number| _ = names.address_of(format!("{number}.example")));
        assert_eq!(names.address_of("first.example".into()), first);
        assert_eq!(names.address_of("last.example".into()), first);
        assert_eq!(names.name_of(first.into()), Some("last.example"));
        assert_eq!((names.by_name.len(), names.by_address.len()), (NAMES, NAMES));
    }
}
