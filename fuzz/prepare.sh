# Writes the inputs, and says how the fuzzer is built. Fat LTO would only add minutes to that.
cargo run --quiet --package outwarden-fuzz --bin inputs
export CARGO_PROFILE_RELEASE_LTO=off CARGO_PROFILE_RELEASE_OPT_LEVEL=2
fuzzer=(--sanitizer none --codegen-units 16 --features libfuzzer fuzzer)
