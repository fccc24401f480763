//! IBANs, email addresses and phone numbers.

use super::{Kind, Setup, finds};

#[test]
fn ibans_are_found_however_they_are_spaced() {
    finds(
        Kind::Iban,
        &[
            "«DE89370400440532013000»",
            "Pay «GB82 WEST 1234 5698 7654 32» 100 pounds.",
            "«gb82-west-1234-5698-7654-32», «NO 93 8601 1117 947»",
            "«ＤＥ８９　３７０４　００４４　０５３２　０１３０　００»です",
            "?to=«BE68%205390%200754%207034»&x=1",
            "DE88370400440532013000 DE893704004405320130001 ZZ89370400440532013000",
            "/tmp/DE89370400440532013000 0xde89370400440532013000",
            "be685390-0754-7034-8000-0123456789ab",
        ],
    );
}

#[test]
fn the_digits_of_an_iban_are_nothing_else() {
    finds(Kind::Iban, &["phone or bank: «NL91 ABNA 0417 1643 00»"]);
    let setup = Setup { unwanted: vec![Kind::Iban], ..Setup::default() };
    setup.finds(Kind::Phone, &["phone or bank: NL91 ABNA 0417 1643 00"]);
}

#[test]
fn emails_are_told_from_logins_and_files() {
    finds(
        Kind::Email,
        &[
            "Write to «ann.o'neil+news@mail.example.co.uk».",
            "<mailto:«ann@example.com»|'«josé@exämple.de»'>",
            "https://example.com/?to=«ann%40example.com»&x=1",
            "メールは«ann＠example.jp»です",
            "git@example.com:team/app.git, me@example.com:/srv, ssh me@example.com",
            "logo@2x.png react@18.2.0 me@localhost @ann@example.social",
            "ftp://ann@example.com ftp://ann:password@example.com",
        ],
    );
}

#[test]
fn telling_phone_numbers_need_no_word() {
    finds(
        Kind::Phone,
        &[
            "«+442079460958», «+44 (0)20 7946 0958», «(+44) 20 7946 0958»",
            "«(212) 555-0187» or «212.555.0187 ext. 12» or «1-800-555-0187»",
            "«212-555-0187» «212-555-0188» 10 times",
            "Try «020 7946 0958» 5pm («01 99 00 12 34»)",
            "«＋８１ ３ １２３４ ５６７８»",
        ],
    );
}

#[test]
fn other_phone_numbers_need_a_word() {
    finds(
        Kind::Phone,
        &[
            "555 0187, 2125550187",
            "Tel: «555 0187»",
            "Call me tonight on «2125550187»",
            "☎ «91 234 56 78»",
            "The API call returned 2125550187",
            "order 212-555-0187",
            "+12 345 678 views, +1234567.891",
            "phone 2026-10-14 10:30, phone 14.10.2026, phone 192.168.10.100, phone 2019-2024",
            "last call: 1766656800, contact id 2125550187",
            "contact 21255501-abcd-4def-8000-0123456789ab",
            "call <@2125550187>, call 1106005276467695412, call /logs/2125550187",
        ],
    );
}

#[test]
fn dates_and_times_are_no_part_of_a_phone_number() {
    let dates = ["2017-05-16", "16.05.2017", "05/16/2017", "6-5-2017", "05.06.17", "20170516"];
    let times = ["13:53:08", "08:05", "13:53:08.042", "13:53:08,042", "08.53.08", "09.30", "0930"];
    for (date, time) in dates.iter().flat_map(|date| times.map(|time| (date, time))) {
        for lead in ["", "Missed phone call "] {
            finds(Kind::Phone, &[&format!("{lead}{time} {date}"), &format!("{lead}{date} {time}")]);
        }
    }
    finds(
        Kind::Phone,
        &[
            "08-53-08-2017-05-16, 08 53 16 05 2017, 13:53:08 +0200 2017-05-16",
            "Phone hours: 08.30-12.00 13.00-17.00",
            "13:53:08 «020 7946 0958» 2017-05-16",
            "2017-05-16 «020 7946 0958» 13:53",
            "«06.12.10.11.12», «+7 912 312-10-17», tel «08-12 34 56»",
        ],
    );
}
