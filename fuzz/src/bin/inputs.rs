//! Writes each target's seeds to `target/corpus`, and each crowd in five sizes to `target/crowds`.

use std::fs;

use outwarden_fuzz::{Crowd, TARGETS};

fn main() {
    for target in TARGETS {
        for (number, seed) in (target.seeds)().iter().enumerate() {
            write(&format!("corpus/{}", target.name), &format!("seed-{number}"), seed);
        }
    }
    for crowd in Crowd::all() {
        let folder = format!("crowds/{}/{}", crowd.target.name, crowd.name);
        for kib in [16, 32, 64, 128, 256] {
            write(&folder, &kib.to_string(), &crowd.input(kib << 10));
        }
    }
}

fn write(folder: &str, name: &str, input: &[u8]) {
    let folder = format!("{}/../target/{folder}", env!("CARGO_MANIFEST_DIR"));
    fs::create_dir_all(&folder).unwrap();
    fs::write(format!("{folder}/{name}"), input).unwrap();
}
