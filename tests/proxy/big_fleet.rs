//! A rule file for many agents and rooms costs memory for what it says, not for each pair of them.
#![cfg(target_os = "linux")]

use serde_json::json;

use crate::support::*;

/// Ten times a large fleet's.
const AGENTS: usize = 320;
const ROOMS: usize = 320;

fn chat(room: usize) -> String {
    format!("-100{}", 5_000_000_000 + room)
}

/// No two scopes are alike, and each kind of compiled value is there: patterns, globs and lists.
fn rules() -> String {
    let allowed: Vec<_> = (0..200).map(|n| format!("desk{n}@example.org")).collect();
    let mut rules = format!(
        r"
        pii.custom.patterns = ['EMP-\w{{12}}', 'CASE-\w{{12}}']
        pii.allow = {allowed:?}
        tools.deny = [{{ path = ['**/.ssh/**', '/etc/**'] }}]
        destination.deny = ['slack']
        "
    );
    for n in 0..AGENTS {
        rules += &format!("[agent.a{n}]\npii.email = 'flag'\ndestination.deny = ['discord:{n}']\n");
    }
    for n in 0..ROOMS {
        rules += &format!("[room.r{n}]\nchannel = 'telegram'\nchat = '{}'\n", chat(n));
        rules +=
            &format!("agents = ['a{n}']\npii.phone = 'flag'\ndestination.deny = ['http:{n}']\n");
    }
    rules
}

#[tokio::test]
async fn patterns_and_lists_are_compiled_once_for_all_agents_and_rooms() {
    let (proxy, _channels) = start(&rules()).await;
    let stays_small = || {
        let megabytes = proxy.memory("VmHWM") / 1_000_000;
        assert!(megabytes < 100, "{megabytes} MB");
    };

    for n in 0..AGENTS {
        let refused = send(&format!("a{n}"), "telegram", &chat(n), "Ask EMP-0123456789ab");
        assert_eq!(proxy.call(refused).await.rule(), Some("pii.custom"));
        stays_small();
    }
    // This asks of every agent and every room whether the one is a member of the other.
    let listed = proxy.call(get("/@a0/outwarden/v1/deliberations")).await;
    assert_eq!(listed.json(), json!({ "deliberations": [] }));
    stays_small();
}
