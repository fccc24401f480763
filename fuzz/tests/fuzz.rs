//! The fuzz targets, on inputs that are the same in every run.

use std::{fs, panic};

use outwarden_fuzz::{Crowd, TARGETS, Target, mutated};

#[test]
fn no_input_breaks_a_parser() {
    for target in TARGETS {
        let (seeds, mut chance) = ((target.seeds)(), fastrand::Rng::with_seed(1));
        assert!(!seeds.is_empty(), "{} has no seeds", target.name);
        seeds.iter().for_each(|seed| check(target, seed));
        (0..200).for_each(|_| check(target, &mutated(&seeds, &mut chance)));
    }
}

#[test]
fn what_once_broke_a_parser_no_longer_does() {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/failures")).unwrap();
    let files: Vec<_> = folder.map(Result::unwrap).collect();
    assert!(!files.is_empty());
    for file in files {
        let name = file.file_name().into_string().unwrap();
        check(Target::named(name.split('-').next().unwrap()), &fs::read(file.path()).unwrap());
    }
}

#[test]
fn no_crowd_breaks_a_parser() {
    Crowd::all().for_each(|crowd| check(crowd.target, &crowd.input(2048)));
}

fn check(target: &Target, input: &[u8]) {
    let passed = panic::catch_unwind(|| (target.check)(input)).is_ok();
    assert!(passed, "{} fails on b\"{}\"", target.name, input.escape_ascii());
}
