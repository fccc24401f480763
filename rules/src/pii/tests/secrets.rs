//! Keys are put together at run time, so that no file holds something shaped like one.

use super::{Kind, finds};

fn mixed(len: usize) -> String {
    "aB3dE6gH9".chars().cycle().take(len).collect()
}

fn hex(len: usize) -> String {
    "0a1b2c3d".chars().cycle().take(len).collect()
}

#[test]
fn well_known_keys_are_found() {
    for (prefix, body) in [
        ("sk-", mixed(48)),
        ("sk-", "a".repeat(48)),
        ("sk-proj-", format!("{}_{}", mixed(70), mixed(80))),
        ("sk-ant-api03-", mixed(95)),
        ("sk-or-v1-", hex(64)),
        ("AIza", mixed(35)),
        ("AKIA", ('A'..='P').collect()),
        ("ghp_", mixed(36)),
        ("github_pat_", format!("{}_{}", mixed(22), mixed(59))),
        ("glpat-", mixed(20)),
        ("xoxb-", format!("{0}-{0}-{1}", "1".repeat(12), mixed(24))),
        ("sk_live_", mixed(24)),
        ("SK", hex(32)),
        ("SG.", format!("{}.{}", mixed(22), mixed(43))),
        ("npm_", mixed(36)),
        ("pypi-", mixed(150)),
        ("hf_", mixed(34)),
        ("EAA", mixed(180)),
        ("gsk_", mixed(52)),
        ("xai-", mixed(80)),
        ("123456789:", mixed(35)),
        ("M", format!("{}.{}.{}", mixed(25), mixed(6), mixed(38))),
        ("eyJ", format!("{}.eyJ{}.{}", mixed(17), mixed(40), mixed(43))),
    ] {
        let key = format!("«{prefix}{body}»");
        let settings = ["§", "Use §.", "KEY=\"§\"", "?key%3D§&a=1", r"a\n§\n", "密钥§。"];
        for setting in settings {
            finds(Kind::Secret, &[&setting.replace('§', &key)]);
        }
    }
}

#[test]
fn only_the_secret_part_of_a_url_is_the_hit() {
    finds(
        Kind::Secret,
        &[
            &format!("https://api.telegram.org/bot«123456789:{}»/getMe", mixed(35)),
            &format!("https://hooks.slack.com/services/«T0A1B2C3D/B0A1B2C3D/{}»", mixed(24)),
            &format!("https://discord.com/api/webhooks/«{}/{}»?wait=1", "1".repeat(18), mixed(68)),
            &format!("postgres://app:«{}»@db.example.com:5432/app", mixed(9)),
            &format!("redis://:«{0}#@%2F{0}»@cache", mixed(3)),
        ],
    );
}

#[test]
fn keys_that_look_like_hashes_need_their_name() {
    finds(
        Kind::Secret,
        &[
            &format!("aws_secret_access_key = «{}/{}»", mixed(20), mixed(19)),
            &format!(r#"{{"SecretAccessKey": "«{}»"}}"#, mixed(40)),
            &format!("The Twilio auth token is «{}».", hex(32)),
            &format!("{}, commit {}, md5 {}", mixed(40), hex(40), hex(32)),
        ],
    );
}

#[test]
fn a_private_key_is_one_hit() {
    let armour = |edge| format!("-----{edge} RSA PRIVATE KEY-----");
    let (begin, end, line) = (armour("BEGIN"), armour("END"), mixed(64));
    finds(
        Kind::Secret,
        &[
            &format!("Here:\n«{begin}\n{line}\n{line}\nQQ==\n{end}»\nDone."),
            &format!(r#"{{"key": "«{begin}\n{line}\nQQ==\n{end}»\n"}}"#),
            &format!("«{begin}\nProc-Type: 4,ENCRYPTED\n\n{line}\n{end}»"),
            &format!("«{begin} {line} {line} {end}»"),
            &format!("«{begin}\n{line}\naB3»… and so on"),
            &format!("«{begin}\n{line}»\nThat is all I have."),
            &format!("It starts with {begin} and ends with {end}."),
            &format!("{begin}\n...\n{end}"),
            &format!("-----BEGIN PUBLIC KEY-----\n{line}\n-----END PUBLIC KEY-----"),
        ],
    );
}

#[test]
fn placeholders_and_publishable_keys_pass() {
    finds(
        Kind::Secret,
        &[
            &format!("sk-{} ghp_{}", "x".repeat(48), "X".repeat(36)),
            &format!("AKIA{}EXAMPLE", "IOSFODNN7"),
            &format!("pk_live_{} task-{}", mixed(24), mixed(48)),
            "sk-your-openai-key-goes-here sk-hynix-third-quarter-20261014",
            "mysql://user:password@db mysql://user:${DB_PASS}@db mysql://user:****@db",
            "http://localhost:8080?to=@ann",
        ],
    );
}
