//! Keys are put together at run time, so that no file holds something shaped like one.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Kind, Setup, finds, replace};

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
        ("AKIA", ('A'..='P').rev().collect()),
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
        (&hex(32), "-us14".into()),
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
            &format!("app:«{}»@tcp(db:3306)/shop", mixed(9)),
            &format!("jdbc:oracle:thin:app/«{}»@db:1521/shop", mixed(9)),
            &format!("https://«{}»@git.internal/shop.git", mixed(24)),
            &format!("redis://:«{0}#@%2F{0}»@cache", mixed(3)),
        ],
    );
}

#[test]
fn a_signed_link_passes() {
    let (id, signature) =
        (format!("ASIA{}", random(UPPER, 16, "id")), random(HEX, 64, "signature"));
    let (link, session) = ("https://shop.s3.amazonaws.com/cat", random(BASE62, 700, "session"));
    all_hold([
        format!(
            "{link}?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential={id}%2F20310506%2Feu-west-1\
             %2Fs3%2Faws4_request&X-Amz-Security-Token={session}&X-Amz-Signature={signature}"
        ),
        format!("{link}?AWSAccessKeyId={id}&Signature={signature}&x-amz-security-token={session}"),
        format!("AccessKeyId=«{id}»"),
    ]);
}

#[test]
fn a_basic_login_is_judged_by_what_it_holds() {
    let encoded = |login: &str| BASE64_STANDARD.encode(login);
    let (secret, examples) =
        (["ann:plumtree", &format!("{}:", mixed(24))], ["ann:password", "ann:"]);
    all_hold(secret.map(|login| format!("Authorization: Basic «{}»", encoded(login))));
    all_hold(examples.map(|login| format!("Authorization: Basic {}", encoded(login))));
}

#[test]
fn keys_that_look_like_hashes_need_their_name() {
    finds(
        Kind::Secret,
        &[
            &format!("aws_secret_access_key = «{}/{}»", mixed(20), mixed(19)),
            &format!(r#"{{"SecretAccessKey": "«{}»"}}"#, mixed(40)),
            &format!("The Twilio auth token is «{}».", hex(32)),
            "host=db password=«plum-otter-lantern» dbname=shop",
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
            &format!("{begin} MII{}. {end}", mixed(61)),
            &format!("{begin}\nMII{}...\n{end}", mixed(40)),
            &format!("«{begin}\nMII{}\n{line}\n...\n{end}»", mixed(61)),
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

/// Characters of `alphabet` that look random, and differ with `seed`.
fn random(alphabet: &str, len: usize, seed: &str) -> String {
    let mut bytes = vec![0; len];
    blake3::Hasher::new().update(seed.as_bytes()).finalize_xof().fill(&mut bytes);
    let pick = |byte: &u8| char::from(alphabet.as_bytes()[usize::from(*byte) % alphabet.len()]);
    bytes.iter().map(pick).collect()
}

const HEX: &str = "0123456789abcdef";
const UPPER: &str = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const BASE62: &str = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

fn uuid(seed: &str) -> String {
    let hex = random(HEX, 32, seed);
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

/// The cases, with `«»` around their secrets, in which the scanner finds anything else.
fn wrong(cases: impl IntoIterator<Item = String>) -> Vec<String> {
    let scanned = cases.into_iter().filter_map(|case| {
        let text = case.replace(['«', '»'], "");
        let marked = replace(&text, &Setup::default().scan(&text), |value| format!("«{value}»"));
        (marked != case).then_some(marked)
    });
    scanned.collect()
}

#[track_caller]
fn all_hold(cases: impl IntoIterator<Item = String>) {
    let wrong = wrong(cases);
    assert!(wrong.is_empty(), "{} are wrong:\n{}", wrong.len(), wrong.join("\n"));
}

fn forms() -> impl Iterator<Item = String> {
    let lines = include_str!("../../../../tests/samples/secret-forms.txt").lines();
    lines.filter(|it| !it.is_empty() && !it.starts_with('#')).map(|it| it.replace('⏎', "\n"))
}

fn filled(form: &str, value: &str) -> String {
    ["{key}", "{password}", "{word}"].iter().fold(form.into(), |form, it| form.replace(it, value))
}

#[test]
fn a_value_is_a_secret_by_its_name() {
    all_hold(forms().flat_map(|form| {
        let base64 = format!("{}/{}+A==", random(BASE62, 9, &form), random(BASE62, 30, "b"));
        let mut values =
            vec![random(BASE62, 32, &form), random(HEX, 40, &form), uuid(&form), base64];
        if !form.contains("{key}") {
            values
                .extend(["Winter2031!", "tr0mb0ne", "Gr@vel-7pit", "Küche2031"].map(String::from));
        }
        if form.contains("{word}") {
            values.extend(["marmalade", "plum-otter-lantern-brick"].map(String::from));
        }
        values.into_iter().map(move |value| filled(&form, &format!("«{value}»")))
    }));
}

#[test]
fn placeholders_pass_in_every_form() {
    #[rustfmt::skip]
    let values = [
        "", "your-key-here", "YOUR_API_KEY", "<token>", "$ACME_TOKEN", "${ACME_TOKEN}", "{token}",
        "{{secrets.S3_KEY}}", "%S3_KEY%", "********", "xxxxxxxxxxxxxxxxxxxx", "changeme", "password",
        "secret123", "abc123def456ghi789", "aB3dE6gH9aB3dE6gH9...", "‹redacted›", "REDACTED",
        "[hidden]", "/run/secrets/db2", "00000000-0000-0000-0000-000000000000", "undefined",
    ];
    all_hold(forms().flat_map(|form| values.map(|value| filled(&form, value))));
}

#[test]
fn code_ids_and_talk_about_secrets_pass() {
    let lines = include_str!("../../../../tests/samples/secret-near-misses.txt").lines();
    all_hold(lines.filter(|it| !it.starts_with('#')).flat_map(|line| {
        [random(BASE62, 32, line), random(HEX, 40, line), uuid(line)]
            .map(|id| line.replace('⏎', "\n").replace("{id}", &id))
    }));
}

#[test]
fn every_listed_prefix_is_found_and_its_examples_pass() {
    let file: toml::Table = include_str!("../../../data/keys.toml").parse().unwrap();
    let mut cases = Vec::new();
    for format in file["format"].as_array().unwrap() {
        let len = format["shortest"].as_integer().unwrap() as usize;
        let alphabet = match format["alphabet"].as_str().unwrap() {
            "hex" => HEX,
            "upper" => UPPER,
            _ => BASE62,
        };
        for prefix in strings(&format["prefixes"]) {
            let body = random(alphabet, len.max(20 - prefix.len().min(20)), prefix);
            cases.push(match format.get("place").and_then(toml::Value::as_str) {
                Some("before") => format!("It printed {prefix}«{body}»."),
                Some(_) => format!("It printed «abc{prefix}{body}»."),
                None => format!("It printed «{prefix}{body}»."),
            });
            cases.push(format!("{prefix}{} {prefix}quarterly-revenue-chart-2031", "x".repeat(len)));
        }
    }
    all_hold(cases);
}

#[test]
fn every_listed_word_has_its_effect() {
    let file: toml::Table = include_str!("../../../data/secret-names.toml").parse().unwrap();
    let key = random(BASE62, 32, "word");
    let mut cases = Vec::new();
    for (list, case) in [
        ("passwords", "db §: «Winter2031!»"),
        ("keys", "acme_api_§=«KEY»"),
        ("secret_keys", "§_key: «KEY»"),
        ("harmless", "§_token: KEY"),
        ("unreal", "§_password = \"Winter2031!\""),
        ("handed_out", "The § password is Winter2031!"),
        ("links", "https://acme.io/§?token=KEY"),
        ("properties", "API_KEY_¶=KEY"),
        ("verbs", "pass § «Winter2031!»"),
        ("prepositions", "password § staging: «Winter2031!»"),
        ("fillers", "password: § «Winter2031!»"),
        ("stand_ins", "DB_PASSWORD=§-§-123"),
        ("instructions", "DB_PASSWORD=§-one-of-16"),
        ("examples", "DB_PASSWORD=\"Winter§2031\""),
    ] {
        let case = case.replace("«KEY", &format!("«{key}")).replace("KEY»", "»");
        let case = case.strip_suffix("KEY").map_or(case.clone(), |start| format!("{start}{key}"));
        let words = strings(&file[list]);
        cases.extend(words.map(|it| case.replace('§', it).replace('¶', &it.to_uppercase())));
    }
    for (program, options) in file["options"].as_table().unwrap() {
        let lines = strings(options).map(|it| format!("{program}{}", it.replace(':', "ann:")));
        cases.extend(lines.map(|line| format!("{line}«Winter2031!»")));
    }
    all_hold(cases);
}

fn strings(list: &toml::Value) -> impl Iterator<Item = &str> {
    list.as_array().unwrap().iter().map(|it| it.as_str().unwrap())
}

#[test]
fn a_key_is_one_hit_with_all_its_parts() {
    let (a, b, id) = (random(BASE62, 30, "a"), random(BASE62, 24, "b"), uuid("c"));
    all_hold([
        format!("The key is «sk-sp-{a}.{b}»."),
        format!("«sk-{a}».Then restart it."),
        format!("«gsk_{a}_{b}+{b}==» and «glpat-{a}.01.1a2b3c4d5»"),
        format!("https://acme.io/«ghp_{a}»/repos/list"),
        format!("It printed «pat-na1-{id}», and my_«sk_live_{b}»"),
        format!("API_KEY=«{a}.{b}:{b}» TOKEN=\"«{}»\"", a.repeat(20)),
        format!("{a}-hf_{a} stream_live_{b}.mp4 cs_live_{a}"),
    ]);
}

#[test]
fn few_random_keys_read_as_words() {
    let letters = &BASE62[36..];
    for (alphabet, len) in
        [(BASE62, 20), (UPPER, 20), (HEX, 32), (letters, 32), (&BASE62[10..], 32)]
    {
        let keys = (0..1000).map(|seed| random(alphabet, len, &seed.to_string()));
        let missed = wrong(keys.map(|key| format!("token: «{key}»")));
        assert!(missed.len() <= 5, "{missed:?}");
    }
}

const PIECES: &str = "(password|API_KEY|token|Cookie|密码|Пароль|curl -u |mysql -p|sk-|_live_| is | for |value\
    |://|@tcp\\(|[a-zA-Z0-9]{20}|é{60}|[-=:;,&?@.|<>/'\"`“”*\\\\ \n]{1,2}|.){0,30}";

proptest::proptest! {
    #[test]
    fn named_hits_are_slices_of_the_text(text in PIECES) {
        for hit in Setup::default().scan(&text) {
            proptest::prop_assert!(text.get(hit.range).is_some_and(|value| !value.is_empty()));
        }
    }
}
