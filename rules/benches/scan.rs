//! How fast the default kinds are scanned, and how the cost grows with the text.

use std::hint::black_box;
use std::time::{Duration, Instant};

use outwarden_rules::Credential;
use outwarden_rules::pii::{AllowList, Kind, Patterns, Scanner, Secrets};

const CHAT: &[&str] = &[
    "On it.",
    "Good morning! You have two meetings today, and the first one starts at 9:30.",
    "I moved the dentist to Thursday and told Maria that you will be a little late.",
    "The backup finished without errors. 14 folders were copied, and nothing was skipped.",
    "Sure — here’s the short version: the supplier agreed to the price, but not to the date. 👍",
    "The notes are at https://example.com/team/notes/planning, under \"Open questions\".",
    "Напоминаю: завтра утром нужно забрать посылку и позвонить в сервис.",
    "I looked into the failing job. The cache was not cleared between the two steps, so the second \
     one picked up an old copy of the settings. I have changed the order and started it again. If \
     it passes, I will merge the change and let the team know; if not, I will send you the log.",
    "Three ideas for the weekend:\n- a walk along the river\n- the new exhibition (open until 6)\n\
     - dinner at the place you liked in May\nShall I book any of them?",
];

const OTHER_SCRIPTS: &[&str] = &[
    "Доброе утро! Сегодня две встречи, первая начнётся в 9:30. Пропуск я уже заказал.",
    "Η συνάντηση μεταφέρθηκε για την Πέμπτη, και ενημέρωσα τη Μαρία.",
    "备份已经完成，一共复制了14个文件夹，没有跳过任何内容。需要我把日志发给你吗？",
    "おはようございます。今日の会議は二つで、最初は9時半からです。",
    "صباح الخير! لديك اجتماعان اليوم، ويبدأ الأول بعد ساعة.",
    "העברתי את התור ליום חמישי והודעתי שתאחר קצת.",
    "बैकअप पूरा हो गया है। सभी फ़ोल्डर कॉपी हो गए और कुछ भी नहीं छूटा।",
    "พรุ่งนี้เช้าต้องไปรับพัสดุและโทรหาศูนย์บริการ",
];

/// Each is repeated into one long text that keeps a detector busy.
const HOSTILE: &[(&str, &str)] = &[
    ("digits", "4"),
    ("spaced digits", "4 "),
    ("groups of four", "4111 "),
    ("cards", "4111111111111111, "),
    ("IBAN heads", "DE89 "),
    ("key prefixes", "sk-"),
    ("dotted parts", "eyJa."),
    ("key headers", "-----BEGIN PRIVATE KEY-----"),
    ("URL logins", "a://b:"),
    ("listed prefixes", "pat_sk_re_"),
    ("names", "token"),
    ("settings", "password="),
    ("stand-ins", "password=my-secret-"),
    ("open quotes", "secret: “aB3dE6gH9aB3dE6gH9 "),
    ("query keys", "&key=a"),
    ("cookies", "cookie:a=b;"),
    ("programs", "curl -u "),
    ("labelled ids", "cpf 39053344705, "),
    ("bare ids", "123456782\n"),
    ("mailboxes", "a:b@c/"),
    ("percent escapes", "%41"),
    ("invisible marks", "4\u{200b}"),
];

fn main() {
    let scanner = Scanner {
        wanted: &|kind| !matches!(kind, Kind::Email | Kind::Phone | Kind::Custom),
        secrets: &Secrets::default(),
        credentials: &[Credential("the-credential-that-every-request-carries".into())],
        patterns: &Patterns::default(),
        allow: &AllowList::default(),
    };
    let negatives: Vec<String> = include_str!("../../tests/samples/pii-negatives.jsonl")
        .lines()
        .map(|line| {
            let sample: serde_json::Value = serde_json::from_str(line).expect("a line of JSON");
            sample["text"].as_str().expect("a text").to_owned()
        })
        .collect();
    let negatives: Vec<&str> = negatives.iter().map(String::as_str).collect();

    let start = Instant::now();
    black_box(scanner.scan(&CHAT.join("\n")));
    println!("The first scan, which builds the automata: {:.0?}", start.elapsed());

    println!("\nMessage by message");
    for (name, messages) in
        [("chat", CHAT), ("other scripts", OTHER_SCRIPTS), ("negatives", &negatives)]
    {
        let bytes = messages.iter().map(|message| message.len()).sum();
        let [time] = fastest(&scanner, [messages]);
        println!("{name:<16} {:>6.0} MB/s", speed(bytes, time));
    }

    println!("\nOne text of 100 kB, and the cost of ten times as much");
    let [chat, others, negatives] = [CHAT, OTHER_SCRIPTS, &negatives].map(|texts| texts.join("\n"));
    let ordinary = [("chat", &*chat), ("other scripts", &*others), ("negatives", &*negatives)];
    for (name, unit) in ordinary.iter().chain(HOSTILE) {
        let text = unit.repeat(100_000 / unit.len());
        let [apart, joined] = fastest(&scanner, [&[text.as_str(); 10], &[&text.repeat(10)]]);
        let ratio = 10.0 * joined.div_duration_f64(apart);
        println!("{name:<16} {:>6.0} MB/s {ratio:>5.1}x", speed(10 * text.len(), apart));
    }
}

/// Each workload's least disturbed pass. They take turns, so that a busy machine slows all alike.
fn fastest<const N: usize>(scanner: &Scanner<'_>, workloads: [&[&str]; N]) -> [Duration; N] {
    let deadline = Instant::now() + Duration::from_secs(1);
    let mut times = [Duration::MAX; N];
    while Instant::now() < deadline {
        for (texts, time) in workloads.iter().zip(&mut times) {
            let start = Instant::now();
            for text in *texts {
                black_box(scanner.scan(black_box(text)));
            }
            *time = start.elapsed().min(*time);
        }
    }
    times
}

fn speed(bytes: usize, time: Duration) -> f64 {
    bytes as f64 / time.as_secs_f64() / 1e6
}
