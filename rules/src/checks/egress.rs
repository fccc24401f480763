//! `egress`: which hosts an agent may reach.

use std::net::{IpAddr, Ipv4Addr};

use crate::policy::Host;
use crate::{Action, Policy, RuleId, Verdict};

/// A connection that an agent asks for.
#[derive(Clone, Copy)]
pub struct EgressRequest<'a> {
    /// In lower case, with no brackets or trailing dot.
    pub host: &'a str,
    pub port: u16,
    /// What the host resolves to, which is what will be dialled. `None` before the look-up.
    pub addresses: Option<&'a [IpAddr]>,
    pub is_known_upstream: bool,
    pub is_sandboxed: bool,
    pub is_from_another_host: bool,
}

/// Call this before the DNS look-up too, since looking up a forbidden name could leak data.
pub fn judge_egress(request: EgressRequest<'_>, policy: &Policy) -> Verdict {
    let (rule, mut verdict) = (&policy.egress, Verdict::new(policy.mode));
    let mut object = |action, reason: &str| verdict.add(RuleId::Egress, action, reason);
    let literal = request.host.parse().ok();
    let addresses = request.addresses.unwrap_or(literal.as_slice());
    let by_name = |host: &Host| host.has_name(request.host, request.port);
    let has_address =
        |host: &Host, address: &IpAddr| host.has_address(unwrapped(*address), request.port);
    let is_allowed = |address: &IpAddr| rule.allow.iter().any(|host| has_address(host, address));

    let is_it = |host: &Host| by_name(host) || addresses.iter().any(|it| has_address(host, it));
    if rule.deny.iter().any(is_it) {
        object(rule.action, "The operator does not let this agent reach this host.");
    }
    if request.is_known_upstream {
        return verdict;
    }

    // A look-up of a dotted name reaches whoever owns the domain, and so could carry data out.
    let may_resolve_to_allowed = addresses.is_empty()
        && !(request.is_sandboxed && request.host.contains('.'))
        && request.addresses.is_none()
        && rule.allow.iter().any(Host::is_network);
    let all_allowed = !addresses.is_empty() && addresses.iter().all(is_allowed);
    let is_listed = rule.allow.iter().any(by_name) || all_allowed || may_resolve_to_allowed;
    if !is_listed && (request.is_sandboxed || !rule.allow.is_empty()) {
        let reason = "This agent may reach only known upstreams and the hosts in its allow-list.";
        object(rule.action, reason);
    }

    // A domain's owner can point a subdomain anywhere, so a wildcard allows no internal address.
    let is_named_outright = rule.allow.iter().any(|host| by_name(host) && !host.is_wildcard());
    let is_stray = |address: &IpAddr| is_internal(*address) && !is_allowed(address);
    if !is_named_outright && addresses.iter().any(is_stray) {
        let is_untrusted = request.is_sandboxed || request.is_from_another_host;
        let action = if is_untrusted { rule.action } else { rule.action.min(Action::Flag) };
        object(action, "This address is internal, and is not in the allow-list.");
    }
    verdict
}

/// Loopback, private, link-local and the like, which covers the clouds' metadata services.
fn is_internal(address: IpAddr) -> bool {
    match unwrapped(address) {
        IpAddr::V4(v4) => {
            let [a, b, c, _] = v4.octets();
            let shared = a == 100 && (64..128).contains(&b);
            let special = a == 0 || a >= 224 || [a, b, c] == [192, 0, 0] || v4 == AZURE_HOST;
            v4.is_loopback() || v4.is_private() || v4.is_link_local() || shared || special
        }
        // Only 2000::/3 is given out for the internet.
        IpAddr::V6(v6) => v6.segments()[0] >> 13 != 0b001,
    }
}

/// The IPv4 address inside one that is mapped, or that NAT64 or 6to4 would translate.
fn unwrapped(address: IpAddr) -> IpAddr {
    let IpAddr::V6(v6) = address.to_canonical() else { return address.to_canonical() };
    match v6.segments() {
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into()
        }
        _ => address,
    }
}

const AZURE_HOST: Ipv4Addr = Ipv4Addr::new(168, 63, 129, 16);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::RuleFile;

    /// `target` is `host:port`, and perhaps `=address` for what it resolves to.
    fn judged(lists: &str, caller: &str, target: &str) -> &'static str {
        let (authority, resolved) = target
            .split_once('=')
            .map_or((target, None), |(authority, ip)| (authority, Some([ip.parse().unwrap()])));
        let (host, port) = authority.rsplit_once(':').unwrap();
        let request = EgressRequest {
            host,
            port: port.parse().unwrap(),
            addresses: resolved.as_ref().map(|one| &one[..]),
            is_known_upstream: host == "slack.com",
            is_sandboxed: caller == "sandboxed",
            is_from_another_host: caller == "remote",
        };
        let rules = RuleFile::parse(&format!("egress = {{ {lists} }}")).unwrap();
        judge_egress(request, rules.policy("a"))
            .strongest()
            .map_or("allow", |found| found.action.name())
    }

    #[test]
    fn lists_decide_by_name_port_and_resolved_address() {
        for (lists, caller, target, expected) in [
            ("", "local", "example.org:443=203.0.113.9", "allow"),
            ("", "sandboxed", "example.org:443", "block"),
            ("", "sandboxed", "slack.com:443", "allow"),
            ("deny = ['slack.com']", "local", "slack.com:443", "block"),
            ("deny = ['203.0.113.0/24']", "local", "example.org:443=203.0.113.9", "block"),
            ("allow = ['*.example.org']", "local", "example.net:443", "block"),
            ("allow = ['*.example.org']", "sandboxed", "a.example.org:443=203.0.113.9", "allow"),
            ("allow = ['*.example.org']", "sandboxed", "a.example.org:443=10.0.0.1", "block"),
            ("allow = ['*'], deny = ['A.example.org.']", "sandboxed", "a.example.org:443", "block"),
            ("allow = ['localhost:3000']", "sandboxed", "localhost:3000=127.0.0.1", "allow"),
            ("allow = ['localhost:3000']", "sandboxed", "localhost:22=127.0.0.1", "block"),
            ("allow = ['10.0.0.0/8']", "sandboxed", "wiki:80", "allow"),
            ("allow = ['10.0.0.0/8']", "sandboxed", "data.example.org:80", "block"),
            ("allow = ['10.0.0.0/8']", "local", "wiki.example.org:80", "allow"),
            ("allow = ['10.0.0.0/8']", "sandboxed", "wiki:80=10.1.2.3", "allow"),
            ("allow = ['10.0.0.0/8']", "sandboxed", "wiki:80=203.0.113.9", "block"),
            ("allow = ['[::1]:80']", "remote", "::1:80", "allow"),
        ] {
            assert_eq!(judged(lists, caller, target), expected, "{lists} {caller} {target}");
        }
    }

    #[test]
    fn an_internal_address_is_flagged_for_a_local_agent_and_refused_for_others() {
        let internal = "127.0.0.1 0.0.0.0 10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 \
                        ::1 :: fe80::1 fd00:ec2::254 ::ffff:10.0.0.1 64:ff9b::a9fe:a9fe 2002:7f00:1::";
        for address in internal.split(' ') {
            let target = format!("name.example:80={address}");
            let verdicts = [
                judged("", "local", &target),
                judged("", "remote", &target),
                judged("allow = ['*']", "sandboxed", &target),
            ];
            assert_eq!(verdicts, ["flag", "block", "block"], "{address}");
        }
        for address in ["172.32.0.1", "100.128.0.1", "2001:db8::1", "64:ff9b::cb00:7109"] {
            assert_eq!(
                judged("", "remote", &format!("name.example:80={address}")),
                "allow",
                "{address}"
            );
        }
    }
}
