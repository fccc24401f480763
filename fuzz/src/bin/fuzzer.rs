//! Hands libFuzzer's inputs to the target that `FUZZ_TARGET` names.

#![no_main]

use std::sync::LazyLock;

use outwarden_fuzz::Target;

static TARGET: LazyLock<&Target> =
    LazyLock::new(|| Target::named(&std::env::var("FUZZ_TARGET").unwrap_or_default()));

libfuzzer_sys::fuzz_target!(|input: &[u8]| (TARGET.check)(input));
