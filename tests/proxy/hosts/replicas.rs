//! Sentinel and Cluster, on real servers.

use super::*;

async fn until_says(redis: &Redis, command: &str, words: &str) {
    let says = async || format!("{:?}", redis.ask::<redis::Value>(command)).contains(words);
    eventually(&format!("{command} says {words}"), says).await;
}

#[tokio::test]
async fn a_sentinel_failover_to_a_replica_that_is_behind_doubles_nothing_and_loses_nothing() {
    let mut primary = Redis::start_with("port PORT\nrepl-diskless-sync-delay 0").await;
    let replica =
        Redis::start_with(&format!("port PORT\nreplicaof 127.0.0.1 {}", primary.port)).await;
    until_says(&primary, "INFO replication", "state=online").await;
    let sentinel = Redis::start_with(&format!(
        "port PORT\nsentinel monitor main 127.0.0.1 {} 1\nsentinel down-after-milliseconds main 2000",
        primary.port
    ))
    .await;
    until_says(&sentinel, "SENTINEL replicas main", &format!("\"{}\"", replica.port)).await;

    // The first Sentinel of the list is down.
    let url = format!("redis+sentinel://127.0.0.1:1,127.0.0.1:{}/main/3", sentinel.port);
    let (hosts, channels) = start_hosts_on::<3>(&url, LONG_LOCKS).await;
    let fail = async {
        // From now on the replica receives nothing.
        replica.ask::<()>("CONFIG SET masterauth wrong");
        primary.ask::<()>("CLIENT KILL TYPE replica");
        let before = channels.shown().len();
        eventually("it is behind", async || channels.shown().len() > before + 50).await;
        primary.kill();
    };
    assert_each_arrives_once(&hosts, &channels, fail).await;
    until_says(&replica, "INFO replication", "role:master").await;
    assert_eq!(race(&hosts, "races", 200).await, [0; 200], "the missing locks were put back");
}

#[tokio::test]
async fn resharding_a_cluster_or_emptying_a_node_doubles_nothing_and_loses_nothing() {
    let settings = "port PORT\ncluster-enabled yes";
    let nodes = join_all([(); 3].map(|()| Redis::start_with(settings))).await;
    for (index, node) in nodes.iter().enumerate() {
        let slots =
            (0..16384).filter(|slot| slot * 3 / 16384 == index).map(|slot| slot.to_string());
        node.ask::<()>(&format!("CLUSTER ADDSLOTS {}", slots.collect::<Vec<_>>().join(" ")));
        node.ask::<()>(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1));
    }
    nodes[1..]
        .iter()
        .for_each(|node| node.ask(&format!("CLUSTER MEET 127.0.0.1 {}", nodes[0].port)));
    join_all(nodes.iter().map(|node| until_says(node, "CLUSTER INFO", "cluster_state:ok"))).await;

    let url = format!("redis+cluster://127.0.0.1:{},127.0.0.1:{}", nodes[0].port, nodes[1].port);
    let (hosts, channels) = start_hosts_on::<3>(&url, LONG_LOCKS).await;
    let slots = (0..16).map(|tag| nodes[0].ask(&format!("CLUSTER KEYSLOT {{{tag:x}}}")));
    // All those in use but the second node's, since a Cluster moves slots to one node at a time.
    let slots: Vec<usize> = slots.filter(|slot| slot * 3 / 16384 != 1).collect();
    let reshard = async {
        assert!(nodes.iter().all(|node| node.ask::<usize>("DBSIZE") > 0));
        for slot in slots.iter().filter(|slot| **slot * 3 / 16384 == 2) {
            begin_move(*slot, &nodes[2], &nodes[0]);
            finish_move(*slot, &nodes[2], &nodes[0]).await;
        }
        assert!(channels.shown().len() < 1000, "it must happen during the race");
    };
    assert_each_arrives_once(&hosts, &channels, reshard).await;

    // A move that outlasts the wait for a lost Redis.
    slots.iter().for_each(|slot| begin_move(*slot, &nodes[0], &nodes[1]));
    let finish = async {
        tokio::time::sleep(Duration::from_secs(14)).await;
        join_all(slots.iter().map(|slot| finish_move(*slot, &nodes[0], &nodes[1]))).await
    };
    assert_eq!(tokio::join!(race(&hosts, "a slow move", 8), finish).0, [1; 8]);

    // A plain URL finds the Cluster too.
    let late = Proxy::start_on(
        &format!("{LONG_LOCKS}\n{}", channels.upstreams()),
        &["--store", &nodes[1].url()],
    )
    .await;
    assert_eq!(say(&late, "a", "Report 999 of races").await.rule(), Some("duplicate"));
    nodes[1].ask::<()>("FLUSHALL");
    // The reports of the slow move have superseded the first eight.
    assert_eq!(race(&hosts, "races", 200).await[8..], [0; 192], "its locks were put back");
}

/// As `redis-cli --cluster reshard` does it.
fn begin_move(slot: usize, from: &Redis, to: &Redis) {
    let [from_id, to_id] = [from, to].map(|node| node.ask::<String>("CLUSTER MYID"));
    to.ask::<()>(&format!("CLUSTER SETSLOT {slot} IMPORTING {from_id}"));
    from.ask::<()>(&format!("CLUSTER SETSLOT {slot} MIGRATING {to_id}"));
}

async fn finish_move(slot: usize, from: &Redis, to: &Redis) {
    let to_id: String = to.ask("CLUSTER MYID");
    loop {
        let keys: Vec<String> = from.ask(&format!("CLUSTER GETKEYSINSLOT {slot} 10"));
        if keys.is_empty() {
            break;
        }
        from.ask::<()>(&format!("MIGRATE 127.0.0.1 {}  0 5000 KEYS {}", to.port, keys.join(" ")));
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    [to, from].iter().for_each(|node| node.ask(&format!("CLUSTER SETSLOT {slot} NODE {to_id}")));
}
