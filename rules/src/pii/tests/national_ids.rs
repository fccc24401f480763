//! National id numbers.

use serde::Deserialize;

use super::{Kind, Setup};
use crate::pii::national_id::is_named;
use crate::pii::scheme::{SCHEMES, Written};

#[derive(Deserialize)]
struct Entry {
    name: String,
    #[serde(default)]
    country: Vec<String>,
    words: Vec<String>,
    form: Vec<Form>,
}

#[derive(Deserialize)]
struct Form {
    example: String,
    check: Option<toml::Value>,
    sums: Option<toml::Value>,
}

#[track_caller]
fn finds(cases: &[&str]) {
    Setup { unwanted: vec![Kind::Phone], ..Setup::default() }.finds(Kind::NationalId, cases);
}

fn entries() -> Vec<Entry> {
    let mut file: toml::Table = include_str!("../../../data/national-ids.toml").parse().unwrap();
    file.remove("id").unwrap().try_into().unwrap()
}

#[test]
fn every_example_is_found_by_each_of_its_words_and_not_without() {
    for Entry { country, words, form, .. } in entries() {
        let countries = country.iter().map(|country| format!("{country} ID"));
        for word in countries.chain(words).map(|word| word.replace('*', "")) {
            for Form { example, .. } in &form {
                finds(&[&format!("{word}: «{example}»"), &format!("It is {example}.")]);
            }
        }
    }
}

#[test]
fn every_check_notices_a_wrong_digit() {
    for (scheme, Entry { name, form, .. }) in SCHEMES.iter().zip(entries()) {
        for Form { example, .. } in
            form.iter().filter(|form| form.check.is_some() || form.sums.is_some())
        {
            let mut chars: Vec<_> = example.bytes().filter(u8::is_ascii_alphanumeric).collect();
            let at = chars[..7].iter().rposition(u8::is_ascii_digit).unwrap();
            let passing = (b'0'..=b'9').filter(|&digit| {
                chars[at] = digit;
                let (body, check) = chars.split_at(chars.len() - 1);
                let whole = Written::default().with_group(&chars);
                let parted = Written::default().with_group(body).unwrap().with_group(check);
                [whole, parted].iter().flatten().any(|value| scheme.fit(value).is_some())
            });
            // Some sums have eleven remainders for ten digits.
            assert!(passing.count() <= 2, "{name}");
        }
    }
}

#[test]
fn the_word_may_be_inflected_joined_on_or_after() {
    finds(&[
        "Her National Insurance number is «AB 12 34 56 C».",
        "他的身份证号是«11010519491231002X»。",
        "«11010519491231002x»是他的身份证",
        "Pacjent o numerze PESEL «44051401359», z peselem «44051401359»",
        "«10000000146» T.C. kimlik numaralı müşteri",
        "เลขบัตรประชาชนของฉันคือ«1-1017-00203-45-0»ค่ะ",
        "주민등록번호는 «900101-1234567»입니다",
        "מספר תעודת הזהות שלה הוא «123456782»",
        "Henkilötunnuksesi on «131052-308T»",
        "What is your BSN? It is «111222333».",
        "Her SIN, she says, is «130 692 544»",
        "Su D.N.I. es «12.345.678-Z» y su NIE «x1234567l»",
        "C.F. «RSS MRA 85T10 A562S»",
        "NIR «2 69 05 2A 588 157 17»",
        "CPF-«39053344705»",
        "PESEL: «440 514 013 59», NIK «3174 0552 0891 0003»",
        "Her Swedish tax number is «19811218-9876»",
        "National ID: «44051401359»",
    ]);
}

#[test]
fn digits_of_any_script_count() {
    finds(&[
        "كد ملي من «۰۴۹۹۳۷۰۸۹۹» است",
        "मेरा आधार नंबर «२३४१ २३४१ २३४६» है",
        "マイナンバーは«１２３４　５６７８　９０１８»です",
        "CPF «390.533.\u{200b}447\u{2011}05»",
    ]);
}

#[test]
fn a_key_a_heading_or_a_list_names_its_values() {
    let table =
        |head: &str, row: &str| format!("Here they are, as you asked:\n{head}\n{}", row.repeat(6));
    finds(&[
        r#"{"customerCpf": "«39053344705»", "id_number": «8001015009087»}"#,
        "https://example.com/?cpf=«390.533.447-05»&x=1",
        &table("name,cpf,order", "\"Souza, Ana\",«39053344705»,39053344705\n"),
        &table("phone;PESEL\r", "44051401359;«44051401359»\r\n"),
        &table(
            "| Name | BSN | Ref |\n|---|---|---|",
            "| Anna de Vries | «111222333» | 111222333 |\n",
        ),
        &table("Name\tNHS number", "Ann Smith\t«943 476 5919»\n"),
        &table("Name        SIN        Town", "Ann Smith   «130692544»  Regina\n"),
        &table("CPFs:", "- «390.533.447-05»\n"),
        "| Field | Value |\n|---|---|\n| CPF | «39053344705» |",
        &format!("CPFs: {}and «39053344705»", "«390.533.447-05», ".repeat(8)),
    ]);
}

#[test]
fn other_numbers_are_no_ids() {
    finds(&[
        "O pedido 390.533.447 saiu hoje, e o lote AB 12 34 chega amanhã.",
        "CPF 390.533.447-06",
        "CPF 111.111.111-11",
        "CPF confirmado. Pedido nº 39053344705",
        "PESEL przyjęty, numer przesyłki to 44051401359",
        "身份证已核对，订单号是11010519491231002X",
        "NHS helpline, phone 943 476 5919",
        "BSN checked for user id 111222333",
        "Your ID is 123456782",
        "PESEL? Zadzwoń na 440 514 013 59",
        "My number is 123456789018",
        "Lleva tu DNI y llama al 55123456",
        "Your order ID number is 8001015009087",
        "Indian order id 234123412346",
        "Envío sin coste para 130692544",
        "Aadhaar or not: 9400 2341 2341 2346 7781",
        "RUT 2026-10-14, run 123456785, DNI costs $12.345.678",
        "/cpf/39053344705, cpf a39053344705, PESEL +44051401359",
        "Sin DNI no se puede retirar el premio acumulado de 12.345.678",
    ]);
}

#[test]
fn an_id_is_awaited_only_while_it_is_too_short() {
    let awaits = |before: &str, value: &str| {
        is_named(&format!("{before}{value}"), before.len()..before.len() + value.len())
    };
    assert!(awaits("CPF: ", "390.533.4"));
    assert!(!awaits("CPF: ", "390.533.447-06"));
    assert!(!awaits("Total: ", "390.533.4"));
}
