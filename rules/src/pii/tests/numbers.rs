//! Cards and SSNs.

use super::{Kind, finds};

#[test]
fn common_cards_need_no_word() {
    finds(
        Kind::CreditCard,
        &[
            "«4111111111111111»",
            "Use «5555 5555 5555 4444» or «3782-822463-10005».",
            "«4242 4242 4242 4242» 12/28 123",
            "«4242424242424242» «4111-1111-1111-1111»",
            "«4111-1111-1111-1111» «4242 4242 4242 4242»",
            "account «4111 1111 1111 1111»",
            "Ann,42,«4111111111111111»,12/28",
            "Paid for the order with «4111111111111111»",
            "For your reference: «4111111111111111»",
            "Thanks for your order. «4111111111111111» was charged",
            r#"{"note":"a\n«4111111111111111»"}"#,
            r#"{"error-messages": ["«4111111111111111»"], "message": "«4111111111111111»"}"#,
            "[«4111111111111111», «5555555555554444», 12, 2031]",
            "https://shop.example/pay?n=«4111111111111111»&x=1",
            "https://shop.example/?q=pay%20«4111%201111%201111%201111»",
            "https://shop.example/?q=%22«4111111111111111»%22",
            "https://shop.example/?q=pay+«4111+1111+1111+1111»",
        ],
    );
}

#[test]
fn rare_cards_and_odd_forms_need_a_word() {
    finds(
        Kind::CreditCard,
        &[
            "market cap 4222222222222",
            "My Visa ends up being «4222222222222»",
            "«4222222222222» is my card",
            r#"{"cardNumber": "«4222222222222»"}"#,
            "discard 4222222222222",
            "номер карты «4222222222222»",
            "41111111 11111111",
            "card «41111111 11111111»",
            "cc: «4111 - 1111 - 1111 - 1111»",
            "card_«4111111111111111»",
            "card id «4111111111111111»",
            "The card for your order: «4111 1111 1111 1111»",
        ],
    );
}

#[test]
fn other_numbers_are_not_cards() {
    finds(
        Kind::CreditCard,
        &[
            "card 4111111111111112",
            "card 7111111111111114",
            "Your card was charged, order number 4111111111111111",
            "4111111111111111 is your tracking number",
            "traceId=4111111111111111",
            "card fee: 4111111111111111 wei",
            "0.4111111111111111 or 0,4111111111111111 or 4111111111111111.5",
            "/cards/4111111111111111 4111111111111111.png ab4111111111111111 4111111111111111ef",
            "card <@4111111111111111> <#4111111111111111> <:card:4111111111111111>",
            "card 41111111-1111-1111-4111-111111111111",
            "9400 4111 1111 1111 1111 22",
            "card or bank: DE89 4111 1111 1111 1111 00",
            "4100 4101 4102 4105",
            "check(4111111111111111, 446, 18446744073709551615)",
            r#"{"message_id": 4111111111111111}"#,
        ],
    );
}

#[test]
fn dashed_ssns_need_no_word() {
    finds(
        Kind::Ssn,
        &[
            "«123-45-6789»",
            "Ann («512-48-3067»), employee id «512-48-3068».",
            "row 7 «512-48-3067» 1990",
            "000-12-3456 666-12-3456 900-12-3456 123-00-4567 123-45-0000",
            "1-123-45-6789, 123-45-6789-1, A123-45-6789, docs/123-45-6789",
            "SSN: 111-22-3333 or 999-99-9999",
            "Part no. 512-48-3067",
            "ref «512-48-3067», order «512-48-3068», my part is «512-48-3069»",
            "It is hers—«512-48-3067»—I think",
            "ITIN «912-70-1234», SSN «900-12-3456»",
        ],
    );
}

#[test]
fn other_ssn_forms_need_a_word() {
    finds(
        Kind::Ssn,
        &[
            "512483067, 512 48 3067, 512.48.3067",
            "SSN: «512483067»",
            "Her Social Security number, she says, is «512 48 3067»",
            "social security no. «512 483 067»",
            "«512.48.3067» is his ssn",
            "my social is «512483067»",
            "SSN-«512-48-3067»",
            "SSN 2026-10-14 1 record",
            "social media reach 512483067",
            "No SSN on file, routing number 121000358",
        ],
    );
}

#[test]
fn digits_are_read_as_they_look() {
    finds(
        Kind::CreditCard,
        &[
            "番号は«４１１１　１１１１　１１１１　１１１１»です",
            "«٤١١١١١١١١١١١١١١١»",
            "«4111\u{a0}1111\u{2009}1111\u{202f}1111»",
            "«41\u{200b}11\u{2060}1111\u{feff}1111\u{ad}1111»",
            "ab\u{200b}4111111111111111",
        ],
    );
    finds(Kind::Ssn, &["«123\u{2011}45\u{2013}6789»", "«𝟏𝟐𝟑－𝟒𝟓－𝟔𝟕𝟖𝟗»"]);
}

#[test]
fn slashes_part_a_list_but_not_a_path() {
    finds(Kind::Ssn, &["SSNs: «512-48-3067»/«513-49-3068»", "docs/512-48-3067/513-49-3068"]);
    finds(
        Kind::CreditCard,
        &[
            "cards: «4111111111111111»/«5555555555554444»",
            "«4111 1111 1111 1111»/«5555 5555 5555 4444»",
            "mistyped 4111111111111112/«5555555555554444»",
            &["«4111111111111111»"; 12].join("/"),
            "/4111111111111111/5555555555554444",
            "https://a.example/4111111111111111/5555555555554444",
            "20261014/4111111111111111 run_1760000000/4111111111111111",
        ],
    );
    finds(Kind::Iban, &["«NO9386011117947»/«DE89370400440532013000»"]);
    finds(Kind::Phone, &["«212-555-0187»/«212-555-0188»"]);
}

#[test]
fn a_sentence_may_lose_its_space() {
    finds(
        Kind::Ssn,
        &["call re «512-48-3067».Thanks", "See below.«512-48-3067»", "512-48-3067.pdf"],
    );
    finds(
        Kind::CreditCard,
        &[
            "It is «4111111111111111».Thanks",
            "it is «4111111111111111».thanks",
            "It is «4111111111111111».I think",
            "4111111111111111.png 4111111111111111.PNG 4111111111111111.Png",
            "4111111111111111.parquet 4111111111111111.Final.pdf 4111111111111111.example.com",
        ],
    );
}

#[test]
fn an_expiry_date_outweighs_a_label() {
    finds(
        Kind::CreditCard,
        &[
            "For the order: «4111 1111 1111 1111» exp 12/27",
            "For the booking: «4111111111111111», expires 12/27",
            "For the invoice: «4111 1111 1111 1111» 12/2027",
            "account «4111111111111111» cvv 123",
            "order 4111 1111 1111 1111 12/27/2026",
            "order 4111111111111111 by express",
        ],
    );
}

#[test]
fn cards_may_stand_in_a_row() {
    finds(
        Kind::CreditCard,
        &[
            "«4111 1111 1111 1111» «5555 5555 5555 4444»",
            "«4111 1111 1111 1111» «3782 822463 10005» «5555 5555 5555 4444»",
            "4111 1111 1111 1111 9400 1234 5678 9012",
        ],
    );
}
