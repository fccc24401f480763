//! Faults that come while many requests are under way, and the soak.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fs;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use tokio::net::TcpStream;

use crate::support::*;

#[tokio::test]
async fn every_send_is_on_record_under_mixed_traffic_with_faults() {
    let traffic = Traffic::start().await;
    stream::iter(0..1500).for_each_concurrent(16, |_| traffic.step()).await;
    assert!(traffic.balance().await > 1000);
}

#[tokio::test]
async fn a_storm_of_reloads_disturbs_no_request() {
    let traffic = Traffic::start().await;
    let (proxy, rules) = (&traffic.proxy, fs::read_to_string(traffic.proxy.rules()).unwrap());
    let (reloads, new) = (Cell::new(0), proxy.dir.path().join("new"));
    let storm = async {
        while reloads.get() < 100 {
            for start in ["duplicate.window = '5m'\n", "[broken\n", ""] {
                fs::write(&new, format!("{start}{rules}")).unwrap();
                fs::rename(&new, proxy.rules()).unwrap();
                proxy.signal("HUP");
                reloads.set(proxy.metric(&["reloads_total"]).await);
            }
        }
    };
    let callers = (0..8).map(async |_| {
        while reloads.get() < 100 {
            traffic.step().await;
        }
    });
    tokio::join!(storm, join_all(callers));

    for result in ["\"ok\"", "\"error\""] {
        assert!(proxy.metric(&["reloads_total", result]).await > 0);
    }
    assert!(traffic.balance().await > 0);
}

#[tokio::test]
async fn sigterm_under_load_answers_every_send_that_it_forwarded() {
    let (mut proxy, channels) = start("").await;
    let send_until_refused = async |caller| {
        let mut answered = Vec::new();
        while let Ok(connection) = TcpStream::connect(proxy.listen).await {
            let text = format!("Report {} of caller {caller}", answered.len());
            match try_call(connection, send("a", "telegram", GROUP, &text)).await {
                Some(reply) if reply.status == 200 => answered.push(text),
                Some(reply) => panic!("{reply:?}"),
                None => break,
            }
        }
        answered
    };
    let stop = async {
        eventually("it is busy", async || channels.shown().len() > 200).await;
        proxy.signal("TERM");
    };
    let (answered, ()) = tokio::join!(join_all((0..32).map(send_until_refused)), stop);
    assert!(proxy.exit_status().await.success());
    assert!(!proxy.output().contains("still under way"));

    let shown = channels.shown();
    assert_eq!(BTreeSet::from_iter(&shown), answered.iter().flatten().collect());
    let audit = proxy.audit();
    assert!(audit.len() == shown.len() && audit.iter().all(|it| it["outcome"] == "delivered"));
}

/// A send is remembered for five minutes, so what is held should stop growing by the sixth.
#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "takes ten minutes"]
async fn memory_levels_off_in_a_soak() {
    let traffic = Traffic::start().await;
    let mut resident = Vec::new();
    for minute in 1..=10 {
        let mut beat = tokio::time::interval(Duration::from_millis(4));
        let beats = stream::poll_fn(|cx| beat.poll_tick(cx).map(Some));
        let beats = beats.take_until(tokio::time::sleep(Duration::from_secs(60)));
        beats.for_each_concurrent(32, |_| traffic.step()).await;
        traffic.proxy.signal("HUP");

        let megabytes = traffic.proxy.memory("VmRSS") / 1_000_000;
        let records = traffic.proxy.metric(&["store_records"]).await;
        println!("minute {minute}: {megabytes} MB, {records} records");
        resident.push(megabytes);
    }
    println!("{} sends, all on record", traffic.balance().await);
    let [middle, end] = [&resident[5..7], &resident[8..]].map(|part| *part.iter().max().unwrap());
    assert!(end * 100 <= middle * 105, "memory went on growing: {resident:?}");
}
