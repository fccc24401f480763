//! Rule files and recorded sessions, as people and their editors really save them.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

/// Runs a command on a file. Gives its exit code, and all that it printed.
fn run(command: &[&str], content: impl AsRef<[u8]>) -> (i32, String) {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("Café (copy 2).TXT"), content).unwrap();
    let output = outwarden(dir.path()).args(command).arg("Café (copy 2).TXT").output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), printed)
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[tokio::test]
async fn rule_files_load_as_people_save_them() {
    let rules = "duplicate = 'off'\n\n[room.ops]\nchannel = 'telegram'\nchat = '-100500'\n\
        duplicate = { action = 'block', window = '2m' }\n";
    for saved in [
        rules.replace('\n', "\r\n"),
        rules.replacen('\n', "\r\n", 3),
        format!("\u{feff}{}", rules.trim_end()),
        rules.replace('\n', " \t# café\n  \n"),
        rules.replace("'-100500'", "-100500"),
        rules.replace("'-100500'", "' -100500\u{a0}'"),
        rules.replace("2m", "2 min"),
        rules.replace("2m", "2\u{a0}Minutes"),
    ] {
        let (proxy, channels) = start(&saved).await;
        for chat in [GROUP, GROUP, "-100600", "-100600"] {
            proxy.call(send("a", "telegram", chat, "Hello")).await;
        }
        assert_eq!(
            (channels.chat(GROUP).len(), channels.chat("-100600").len()),
            (1, 2),
            "{saved:?}"
        );
    }
}

#[test]
fn a_rule_file_that_cannot_load_is_told_the_cause() {
    let room = |chat| format!("[room.ops]\nchannel = 'telegram'\nchat = {chat}");
    for (saved, line, cause) in [
        ("```toml\nmode = 'observe'\n```", 1, "remove the code fence"),
        ("\u{feff}\r\nmode = “observe”\r\n", 2, "quotes are curly"),
        ("\nmode\u{a0}= 'observe'", 2, "invisible character, U+00A0"),
        ("mode = 'observe'\n\u{feff}[pii]", 2, "invisible character, U+FEFF"),
        ("# Old\rmode = 'observe'\r", 1, "LF or CRLF"),
        ("\u{feff}[duplicate]\r\nwindow = 2 min\r\n", 2, "put the value in quotes"),
        ("[duplicate]\nwindow = 120", 2, "with its unit"),
        ("pii.custom.patterns = [\"EMP-\\d+\"]", 1, "single quotes"),
        ("mode = 'Observe.'", 1, "did you mean `observe`?"),
        ("send_budget.limit = '5'", 1, "whole number from 0 up, without quotes"),
        ("destination.deny = [-100500]", 1, "put it in quotes"),
        (&room("12345678901234567890"), 3, "put the value in quotes"),
        (&room("''"), 3, "blank"),
        (&room("'\u{2212}100500'"), 3, "look-alike"),
        ("destination.deny = ['telegram:\u{2013}100500']", 1, "look-alike"),
        ("operator.ids = ['telegram:\u{200e}7001']", 1, "invisible character"),
    ] {
        let (code, report) = run(&["check"], saved);
        assert!(
            code == 1 && report.contains(&format!(".TXT:{line}:")) && report.contains(cause),
            "{report}"
        );
    }
    for saved in [utf16("\u{feff}mode = 'observe'"), utf16("mode = 'observe'"), b"# caf\xe9".into()]
    {
        let (code, report) = run(&["check"], saved);
        assert!(code == 1 && report.contains("ave it as UTF-8"), "{report}");
    }
}

fn session(channel: &str, depth: &Value) -> String {
    let session = json!({ "session_id": "s1", "channel": "discord", "events": [
        { "type": "message.sent", "channel": channel, "content": "é".repeat(2001) },
        { "type": "session.spawn", "target_agent": "writer", "depth": depth },
    ] });
    format!("{session:#}\n")
}

#[test]
fn sessions_scan_as_people_save_them() {
    let plain = session("discord", &json!(7));
    for saved in [
        format!("\u{feff}{}", plain.replace('\n', "\r\n")),
        plain.replace('\n', "\r"),
        plain.replace('é', "\\u00e9"),
        session(" Discord.", &json!("7")),
        session("ｄｉｓｃｏｒｄ", &json!(7.0)),
    ] {
        let (code, printed) = run(&["scan", "--json"], &saved);
        let rule = |line| serde_json::from_str::<Value>(line).unwrap()["rule"].take();
        let rules: Vec<_> = printed.lines().map(rule).collect();
        assert_eq!((code, json!(rules)), (1, json!(["length", "spawn_chain.excessive_depth"])));
    }
}

#[test]
fn a_session_that_cannot_be_scanned_is_told_the_cause() {
    let plain = session("discord", &json!(7));
    for (saved, cause) in [
        (format!("```json\n{plain}```").into_bytes(), "Remove the code fence"),
        (format!("// Exported\n{plain}").into(), "Remove the comment"),
        (plain.replace(": 7", ": 7,").into(), "Remove the last comma"),
        (plain.replace(": 7", ": NaN").into(), "in place of NaN"),
        (plain.replace(": 7", ": \"n/a\"").into(), "`depth` is no whole number"),
        (utf16(&format!("\u{feff}{plain}")), "Save the file as UTF-8"),
    ] {
        let (code, report) = run(&["scan"], saved);
        assert!(code == 2 && report.contains(cause), "{report}");
    }
}
