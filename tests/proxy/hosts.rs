//! Several proxies on one real Redis, and what happens when one of them or Redis fails.

mod replicas;

use std::fs;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use serde_json::json;
use tokio::time::timeout;

use crate::support::StoreState::{Joined, Lost};
use crate::support::*;

/// Well below the time that a copy waits for a first send that never ends.
const HUNG: Duration = Duration::from_secs(40);

/// So that no lock ends during a race, however slow the machine.
const LONG_LOCKS: &str = "duplicate.window = '1h'";

async fn say(host: &Proxy, agent: &str, text: &str) -> Reply {
    timeout(HUNG, host.call(send(agent, "telegram", GROUP, text))).await.expect("nobody hangs")
}

async fn claim(host: &Proxy, agent: &str, query: &str) -> Reply {
    host.call(post(&format!("/@{agent}/outwarden/v1/claims/deploy{query}"), &json!({}))).await
}

async fn until_halts(hosts: &[Proxy], count: u64) {
    for host in hosts {
        eventually("it has the halts", async || host.metric(&["outwarden_halts"]).await == count)
            .await;
    }
}

async fn until_all(hosts: &[Proxy], state: StoreState) {
    join_all(hosts.iter().map(|host| host.until_store_is(state))).await;
}

/// Every host sends each text at once, eight texts at a time and all to one chat. Gives how many
/// hosts delivered each.
async fn race(hosts: &[Proxy], name: &str, count: usize) -> Vec<usize> {
    let one = async |number| {
        let text = format!("Report {number} of {name}");
        let sends = hosts.iter().zip(["a", "b", "c"]).map(|(host, agent)| say(host, agent, &text));
        let replies = join_all(sends).await;
        for reply in &replies {
            assert!(reply.status == 200 || reply.rule() == Some("duplicate"), "{reply:?}");
        }
        replies.iter().filter(|reply| reply.status == 200).count()
    };
    stream::iter(0..count).map(one).buffered(8).collect().await
}

#[tokio::test]
async fn three_hosts_deliver_each_of_a_thousand_races_exactly_once() {
    let (_redis, hosts, channels) = start_hosts::<3>(LONG_LOCKS).await;
    assert_each_arrives_once(&hosts, &channels, async {}).await;
}

/// `upset` runs once the first hundred have arrived.
async fn assert_each_arrives_once(hosts: &[Proxy], channels: &Channels, upset: impl Future) {
    let upset = async {
        eventually("the run is under way", async || channels.shown().len() > 100).await;
        upset.await
    };
    assert_eq!(tokio::join!(race(hosts, "races", 1000), upset).0, [1; 1000]);
    let mut shown = channels.shown();
    assert_eq!(shown.len(), 1000);
    shown.sort();
    shown.dedup();
    assert_eq!(shown.len(), 1000);
}

#[tokio::test]
async fn redis_restarting_or_stalling_mid_run_doubles_nothing_and_loses_nothing() {
    let (mut redis, hosts, channels) = start_hosts::<3>(LONG_LOCKS).await;
    for stalls in [false, true] {
        let before = channels.shown().len();
        let fail = async {
            eventually("the run is under way", async || channels.shown().len() > before + 20).await;
            if stalls {
                redis.stall(true)
            } else {
                redis.kill()
            }
            until_all(&hosts, Lost).await;
            if stalls { redis.stall(false) } else { redis.restart().await }
        };
        let name = format!("failure {stalls}");
        let count = if stalls { 200 } else { 1000 };
        assert_eq!(tokio::join!(race(&hosts, &name, count), fail).0, vec![1; count]);
        assert_eq!(channels.shown().len(), before + count);

        until_all(&hosts, Joined).await;
        assert_eq!(race(&hosts, &name, 200).await, [0; 200], "every lock is back, and settled");
        assert_eq!(race(&hosts, &format!("recovery {stalls}"), 50).await, [1; 50]);
    }
}

#[tokio::test]
async fn a_killed_host_mid_run_hangs_nobody_and_its_send_is_put_on_record_once() {
    let (_redis, [doomed, survivors @ ..], channels) = start_hosts::<3>(LONG_LOCKS).await;
    let _gate = channels.hold_next(None);
    tokio::spawn(try_call(doomed.dial().await, send("a", "telegram", GROUP, "Cut short")));
    eventually("it is in flight", async || channels.mock.received().len() == 1).await;

    let kill = async {
        eventually("the run is under way", async || channels.shown().len() > 20).await;
        doomed.signal("KILL");
    };
    let (copy, deliveries, ()) =
        tokio::join!(say(&survivors[0], "b", "Cut short"), race(&survivors, "a kill", 100), kill);
    assert!(copy.text().contains("may have arrived"), "{copy:?}");
    assert_eq!(deliveries, [1; 100]);
    let unknown =
        || survivors.iter().flat_map(Proxy::audit).filter(|line| line["outcome"] == "unknown");
    eventually("it is on record", async || unknown().count() == 1).await;
}

#[tokio::test]
async fn a_copy_stops_waiting_for_another_hosts_send_when_redis_stays_away() {
    let (mut redis, [first, second], channels) = start_hosts("").await;
    let _gate = channels.hold_next(None);
    tokio::spawn(try_call(first.dial().await, send("a", "telegram", GROUP, "Slow")));
    eventually("it is in flight", async || channels.mock.received().len() == 1).await;
    let kill = async {
        second.prints("waits for the outcome").await;
        redis.kill();
    };
    assert!(tokio::join!(say(&second, "b", "Slow"), kill).0.text().contains("may have arrived"));
}

#[tokio::test]
async fn a_restart_settles_its_own_sends_and_no_peers() {
    let (_redis, [mut restarted, peer], channels) = start_hosts("").await;
    let gates = [channels.hold_next(None), channels.hold_next(None)];
    tokio::spawn(try_call(restarted.dial().await, send("own", "telegram", GROUP, "Order 1")));
    let theirs = tokio::spawn(call(peer.dial().await, send("peer", "telegram", GROUP, "Order 2")));
    eventually("both are in flight", async || channels.mock.received().len() == 2).await;

    restarted.crash_and_restart().await;
    let settled: Vec<_> = restarted.audit().iter().map(|line| line["agent"].clone()).collect();
    assert_eq!(settled, ["own"]);
    gates.iter().for_each(|gate| gate.add_permits(1));
    assert!(say(&restarted, "own", "Order 2").await.text().contains("already has"));
    assert_eq!(theirs.await.unwrap().status, 200);
}

#[tokio::test]
async fn a_halt_and_a_claim_hold_on_every_host_and_outlive_redis() {
    let (mut redis, hosts, channels) = start_hosts::<2>("").await;
    assert_eq!(claim(&hosts[0], "a", "").await.status, 200);
    assert_eq!(claim(&hosts[1], "b", "").await.json()["holder"], "a");
    hosts[0].printed_by(&["halt", "--agent", "x"]).await;
    assert_eq!(say(&hosts[1], "x", "Halted").await.rule(), Some("halt"));

    redis.kill();
    until_all(&hosts, Lost).await;
    assert_eq!(say(&hosts[1], "x", "Halted").await.rule(), Some("halt"));
    hosts[0].printed_by(&["halt", "--agent", "y"]).await;
    hosts[1].printed_by(&["halt", "--agent", "z"]).await;
    redis.restart().await;
    until_all(&hosts, Joined).await;
    until_halts(&hosts, 3).await;

    let newcomer = Proxy::start_on(&channels.upstreams(), &["--store", &redis.url()]).await;
    assert_eq!(say(&newcomer, "x", "Halted").await.rule(), Some("halt"));
    assert_eq!(claim(&newcomer, "b", "").await.json()["holder"], "a");
    newcomer.printed_by(&["resume"]).await;
    until_halts(&hosts, 0).await;

    let mut release = post("/@a/outwarden/v1/claims/deploy", &json!({}));
    *release.method_mut() = http::Method::DELETE;
    let (waiter, _) = tokio::join!(claim(&newcomer, "b", "?wait=30s"), hosts[0].call(release));
    assert_eq!((waiter.status.as_u16(), &waiter.json()["holder"]), (200, &json!("b")));
}

#[tokio::test]
async fn a_host_that_starts_without_redis_raises_the_alarm_and_takes_the_others_key_later() {
    let (mut redis, [first], channels) = start_hosts("").await;
    say(&first, "a", "Before").await;
    redis.kill();
    let late = Proxy::start_on(&channels.upstreams(), &["--store", &redis.url()]).await;
    assert_eq!(say(&late, "b", "Alone").await.status, 200);
    assert_eq!(say(&late, "b", "Alone").await.rule(), Some("duplicate"));
    late.prints("lost the store").await;
    assert!(late.printed_by(&["status"]).await.contains("store is lost"));
    assert!(late.printed_by(&["doctor"]).await.contains("this host alone"));

    // The newcomer is first into the empty Redis, with a key of its own.
    first.until_store_is(Lost).await;
    first.signal("STOP");
    redis.restart().await;
    late.until_store_is(Joined).await;
    first.signal("CONT");
    first.until_store_is(Joined).await;
    let mut round = 0;
    eventually("they agree", async || {
        round += 1;
        say(&first, "a", &format!("Probe {round}")).await;
        say(&late, "b", &format!("Probe {round}")).await.rule() == Some("duplicate")
    })
    .await;
    assert_eq!(say(&late, "b", "Before").await.rule(), Some("duplicate"));
}

#[tokio::test]
async fn a_host_that_refuses_sends_nothing_while_the_store_is_lost() {
    let (redis, [host], channels) = start_hosts("server.on_store_loss = 'refuse'").await;
    let gate = channels.hold_next(None);
    let under_way = tokio::spawn(call(host.dial().await, send("a", "telegram", GROUP, "Slow")));
    eventually("it is in flight", async || channels.mock.received().len() == 1).await;
    redis.stall(true);
    for refused in [say(&host, "a", "Hello").await, claim(&host, "a", "").await] {
        assert_eq!((refused.status.as_u16(), refused.rule()), (503, Some("server.on_store_loss")));
    }
    gate.add_permits(1);
    assert_eq!(under_way.await.unwrap().status, 200);
    redis.stall(false);
    host.until_store_is(Joined).await;
    assert!(say(&host, "a", "Slow").await.text().contains("already has"));
    assert_eq!(say(&host, "a", "Hello").await.status, 200);
    assert_eq!(channels.shown(), ["Slow", "Hello"]);
}

#[tokio::test]
async fn a_full_stop_that_one_host_hears_holds_on_all_and_outlives_redis() {
    let (mut redis, hosts, channels) = start_hosts::<2>("operator.ids = ['telegram:7001']").await;
    channels.inbound(&hosts[0], GROUP, true, "FULL STOP").await;
    assert_eq!(say(&hosts[1], "b", "Hello").await.rule(), Some("halt"));
    redis.kill();
    until_all(&hosts, Lost).await;
    assert_eq!(say(&hosts[1], "b", "Hello").await.rule(), Some("halt"));
    redis.restart().await;
    until_all(&hosts, Joined).await;
    assert_eq!(say(&hosts[1], "b", "Hello").await.rule(), Some("halt"));
}

#[tokio::test]
async fn a_copy_is_not_dropped_quietly_on_a_record_that_cannot_be_checked() {
    let (mut redis, [host], channels) = start_hosts("duplicate.answer = 'quiet'").await;
    let report = "The report is ready. ".repeat(20);
    for _ in 0..2 {
        assert_eq!(say(&host, "a", &report).await.status, 200);
    }
    redis.kill();
    let copy = say(&host, "a", &report).await;
    assert!(copy.status != 200 && copy.text().contains("cannot confirm"), "{copy:?}");
    assert_eq!(say(&host, "a", "Something new.").await.status, 200);
    assert_eq!(channels.shown().len(), 2);
}

#[tokio::test]
async fn halts_and_stops_hold_when_a_folder_joins_a_fleet_and_when_it_leaves() {
    let rules = "operator.ids = ['telegram:7001']\nagent.dev = {}\nagent.lead = {}";
    let (redis, [other], _) = start_hosts(rules).await;
    let (mut host, channels) = start(rules).await;
    channels.inbound(&host, GROUP, true, "FULL STOP dev").await;
    host.printed_by(&["halt", "--agent", "x"]).await;
    // It comes later, but knows nothing of that halt.
    other.printed_by(&["resume"]).await;

    for store in [&redis.url(), "embedded"] {
        fs::write(host.dir.path().join("args"), format!("--store\n{store}")).unwrap();
        host.crash_and_restart().await;
        until_halts(std::slice::from_ref(&other), 1).await;
        for host in [&host, &other] {
            assert_eq!(say(host, "x", "Hello").await.rule(), Some("halt"), "{store}");
            assert_eq!(say(host, "dev", "Hello").await.rule(), Some("halt"), "{store}");
        }
        assert_eq!(say(&host, "lead", store).await.status, 200);
    }
}

#[tokio::test]
async fn a_redis_that_may_evict_or_a_user_that_lacks_a_permission_stops_the_start() {
    let (redis, dir) = (Redis::start().await, tempfile::tempdir().unwrap());
    let url = redis.url().replace("//", "//me:quince@");
    let refusal = async || {
        let mut command = tokio::process::Command::from(outwarden(dir.path()));
        let run = command.args(["serve", "--store", &url]).kill_on_drop(true).output();
        String::from_utf8(timeout(HUNG, run).await.unwrap().unwrap().stderr).unwrap()
    };
    let mut remedy = String::new();
    for lacks in ["-evalsha", "-script", "-info", "-time", "-zrem", "-hget", "resetkeys ~other:*"] {
        redis.ask::<()>(&format!("ACL SETUSER me reset on >quince ~* +@all {lacks}"));
        let said = refusal().await;
        assert!(said.contains("lacks a permission") && !said.contains("quince"), "{lacks}: {said}");
        remedy = said.rsplit('`').nth(1).unwrap().replace("USER USER", "USER me reset on >quince");
    }
    redis.ask::<()>(&remedy);
    redis.ask::<()>("CONFIG SET maxmemory-policy volatile-lru");
    assert!(refusal().await.contains("Set `maxmemory-policy noeviction`"));

    redis.ask::<()>("CONFIG SET maxmemory-policy noeviction");
    let (hosts, _channels) = start_hosts_on::<2>(&url, "").await;
    assert_eq!(race(&hosts, "rights", 3).await, [1; 3]);
    assert_eq!(hosts[0].operate("/v1/held", None).await.json()["lock_count"], 3);
}

#[tokio::test]
async fn tls_and_a_password_are_checked_and_the_password_is_never_shown() {
    let (dir, channels) = (tempfile::tempdir().unwrap(), Channels::start().await);
    let key = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let [cert_file, key_file] = ["cert", "key"].map(|name| dir.path().join(name));
    fs::write(&cert_file, key.cert.pem()).unwrap();
    fs::write(&key_file, key.signing_key.serialize_pem()).unwrap();
    let redis = Redis::start_with(&format!(
        "port 0\ntls-port PORT\ntls-auth-clients no\nrequirepass quince/1\n\
         tls-cert-file {cert_file:?}\ntls-key-file {key_file:?}"
    ))
    .await;
    let url = |password| format!("rediss://{password}127.0.0.1:{}/2", redis.port);
    let (rules, good, ca) =
        (channels.upstreams(), url(":quince%2F1@"), cert_file.to_str().unwrap());

    let args = ["--store", &good, "--store-ca", ca];
    let hosts = [Proxy::start_on(&rules, &args).await, Proxy::start_on(&rules, &args).await];
    assert_eq!(race(&hosts, "secrets", 5).await, [1; 5]);

    let other_ca = channels.mock.ca.path().to_str().unwrap();
    let wary = Proxy::start_on(&rules, &["--store", &good, "--store-ca", other_ca]).await;
    wary.prints("certificate").await;
    let mut shown =
        wary.printed_by(&["status", "--json"]).await + &wary.printed_by(&["doctor"]).await;
    shown += &(wary.output() + &hosts[0].output());

    for (url, args, says) in [
        (url(":quince2@"), &["serve", "--store-ca", ca][..], "refused the user or the password"),
        (url(""), &["serve", "--store-ca", ca], "refused the user or the password"),
        (url(":quince/1@"), &["serve"], "Percent-encode"),
        (good.clone(), &["serve", "--help"], "OUTWARDEN_STORE"),
        (good.clone(), &["run", "--store-ca", ca, "--", "/usr/bin/env"], "HTTPS_PROXY"),
    ] {
        let mut command = tokio::process::Command::from(outwarden(dir.path()));
        let run = command.args(args).env("OUTWARDEN_STORE", url).kill_on_drop(true).output();
        let output = timeout(HUNG, run).await.unwrap().unwrap();
        let output = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.contains(says), "{output}");
        shown += &output;
    }
    assert!(!shown.contains("quince"), "{shown}");
}

#[tokio::test]
async fn the_worked_example_does_what_its_page_says() {
    let page = include_str!("../../docs/three-hosts.md");
    let rules = page.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    // The variable that a test's proxy has.
    let rules =
        rules.replace("ALERT_BOT_TOKEN", "SCOUT_TOKEN").replace(r#", digest = "08:00""#, "");
    let (_redis, [one, two, three], channels) = start_hosts(&rules).await;

    channels.inbound(&three, GROUP, true, "How is the release going?").await;
    tokio::join!(
        say(&two, "dev", "Fine."),
        say(&three, "voice", "Great!"),
        say(&one, "lead", "On track.")
    );
    channels.inbound(&one, GROUP, true, "Can we deploy today?").await;
    say(&two, "dev", "[ESCALATION_NOTICE] The disk is full").await;
    say(&one, "lead", "I think so.").await;
    eventually("the operator is told", async || channels.chat("7001").len() == 1).await;

    channels.inbound(&one, GROUP, true, "FULL STOP").await;
    for (host, agent) in [(&one, "lead"), (&two, "dev"), (&three, "voice")] {
        assert_eq!(say(host, agent, "One more thing.").await.rule(), Some("halt"));
    }
    channels.inbound(&three, GROUP, true, "RESUME").await;
    say(&one, "lead", "Back.").await;

    let shown: Vec<_> = channels.chat(GROUP).into_iter().map(|shown| shown.text).collect();
    assert_eq!(shown, ["On track.", "[ESCALATION_NOTICE] The disk is full", "Back."]);
    let history = two.call(get("/@dev/outwarden/v1/rooms/ops/messages")).await.json();
    assert_eq!(history["messages"].as_array().unwrap().len(), 7);
}

#[tokio::test]
async fn three_hosts_send_one_alert() {
    let notify =
        "operator.notify = { channel = 'telegram', chat = 7001, token_env = 'SCOUT_TOKEN' }";
    let (_redis, hosts, channels) = start_hosts::<3>(notify).await;
    let leak = format!("Pay with {CARD}");
    join_all(hosts.iter().map(|host| say(host, "a", &leak))).await;
    eventually("each host has dealt with it", async || {
        let counts = join_all(hosts.iter().map(|host| host.metric(&["outwarden_alerts_total"])));
        counts.await == [1, 1, 1]
    })
    .await;
    assert_eq!(channels.chat("7001").len(), 1);
}

#[tokio::test]
async fn a_new_host_that_starts_during_an_outage_waits_for_the_fleets_key() {
    let (redis, [first], channels) = start_hosts(LONG_LOCKS).await;
    say(&first, "a", "Before").await;
    redis.stall(true);
    let late = Proxy::start_on(&channels.upstreams(), &["--store", &redis.url()]).await;
    let recover = async {
        late.prints("is from b").await;
        redis.stall(false);
    };
    assert_eq!(tokio::join!(say(&late, "b", "Before"), recover).0.rule(), Some("duplicate"));
}

#[tokio::test]
async fn a_send_that_is_cut_short_when_its_host_and_redis_both_die_is_put_on_record() {
    let (mut redis, [mut host], channels) = start_hosts("").await;
    let _gate = channels.hold_next(None);
    tokio::spawn(try_call(host.dial().await, send("a", "telegram", GROUP, "Cut short")));
    eventually("it is in flight", async || channels.mock.received().len() == 1).await;
    redis.kill();
    // This also waits until the journal is written.
    host.printed_by(&["halt", "--agent", "x"]).await;
    host.crash_and_restart().await;
    redis.restart().await;
    let is_recorded = async || host.audit().iter().any(|line| line["outcome"] == "unknown");
    eventually("it is on record", is_recorded).await;
}
