//! Inputs that repeat one thing very often, and so show any work that grows faster than they do.

use crate::Target;

pub struct Crowd {
    pub name: &'static str,
    pub target: &'static Target,
    /// What stands between `«` and `»` is repeated, with a new number for each `№`.
    pattern: &'static str,
}

impl Crowd {
    /// Each follows a line `=== TARGET: NAME` in `fuzz/crowds.txt`.
    pub fn all() -> impl Iterator<Item = Self> {
        crate::seeds::sections(include_str!("../crowds.txt")).map(|(heading, pattern)| {
            let (target, name) = heading.split_once(": ").unwrap();
            Self { name, target: Target::named(target), pattern }
        })
    }

    /// An input of about `size` bytes.
    pub fn input(&self, size: usize) -> Vec<u8> {
        let stretches = || self.pattern.split(['«', '»']);
        let times = size / stretches().skip(1).step_by(2).map(str::len).sum::<usize>();
        let repeated = stretches().zip([1, times].into_iter().cycle());
        let copies = repeated.flat_map(|(stretch, times)| (0..times).map(move |n| (stretch, n)));
        copies.flat_map(|(it, n)| it.replace('№', &format!("{n:05}")).into_bytes()).collect()
    }
}
