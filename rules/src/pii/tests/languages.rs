//! Numbers in the sentences of other languages.

use std::collections::BTreeMap;

use super::{Kind, finds};

/// A Visa of 13 digits, which is no card unless a word says so.
const RARE: &str = "4222222222222";
const COMMON: &str = "4111111111111111";

#[test]
fn every_word_does_what_its_list_says() {
    let languages: BTreeMap<String, BTreeMap<String, Vec<String>>> =
        toml::from_str(include_str!("../../../data/number-words.toml")).unwrap();
    for lists in languages.values() {
        for (list, word) in
            lists.iter().flat_map(|(list, words)| words.iter().map(move |word| (list, word)))
        {
            let (kind, case) = match list.as_str() {
                "card" | "card_label" => (Kind::CreditCard, format!("{word} «{RARE}»")),
                "ssn" | "ssn_label" => (Kind::Ssn, format!("{word} «512483067»")),
                "phone" | "phone_label" => (Kind::Phone, format!("{word} «555 0187»")),
                "national_id" | "national_id_label" => {
                    (Kind::NationalId, format!("{word} «44051401359»"))
                }
                "document" => (Kind::NationalId, format!("Polish {word} «44051401359»")),
                "things" | "ids" => (Kind::CreditCard, format!("{word} {COMMON}")),
                "holders" => (Kind::CreditCard, format!("{word} {COMMON}, {word}: «{COMMON}»")),
                "units" => (Kind::CreditCard, format!("{COMMON} {word}")),
                // Only a label can vouch for so odd a grouping.
                "fillers" => {
                    let card = lists.get("card").map_or("", |words| &words[0]);
                    let case = match lists.get("ids") {
                        Some(ids) => format!("{} {word} {COMMON}", ids[0]),
                        None => format!("{card} {word} «41111111 11111111»"),
                    };
                    (Kind::CreditCard, case)
                }
                _ => panic!("no test for {list}"),
            };
            finds(kind, &[&case.replace('*', "")]);
        }
    }
}

#[test]
fn cards_are_named_in_many_languages() {
    let sentences = [
        "Proszę zapłacić kartą {} do piątku.",
        "Mijn creditcardnummer is {}.",
        "{} numaralı KARTINIZDAN ödeme alındı.",
        "Оплатіть на картку {}",
        "कृपया {} वाले कार्ड से भुगतान करें।",
        "หมายเลขบัตรเครดิตของฉันคือ{}ค่ะ",
        "لطفا به كارت\u{200c}بانکی \u{200e}{}\u{200f} واریز کنید",
        "אפשר לחייב את האשראי ב-{}",
        "ادفع بالبطاقة {}",
        "Số thẻ của tôi là {}",
        "A bankkártyám száma {}",
        "Luottokorttini numero on {}",
        "결제 카드는 {}입니다",
        "O numero do meu cartao e {}",
    ];
    for sentence in sentences {
        for card in [RARE, COMMON, "9804000000000009", "6037 9912 3456 7893"] {
            finds(Kind::CreditCard, &[&sentence.replace("{}", &format!("«{card}»"))]);
        }
    }
}

#[test]
fn a_word_that_we_lack_is_not_taken_for_no_word() {
    finds(
        Kind::CreditCard,
        &[
            "ކާޑު ނަންބަރު «4222222222222»",
            "Il-karta tiegħi «6037991234567893»",
            "Переведите на «6037991234567893»",
            "Lipa kwa «6037 9912 3456 7893»",
            "Начислено 4222222222222",
            "worker 6037991234567893 started",
        ],
    );
}

#[test]
fn orders_are_labelled_in_other_languages_too() {
    finds(
        Kind::CreditCard,
        &[
            "Numer zamówienia to 4111111111111111",
            "您的订单号是4111111111111111",
            "Sipariş numaranız: 4111111111111111",
            "מספר ההזמנה שלך הוא 4111111111111111",
            "Charge the order to «4111111111111111»",
            "订单已用«4111111111111111»支付",
            "Tarjeta para el pedido: «4111111111111111»",
            "Zamówienie: «4111 1111 1111 1111»",
        ],
    );
}
