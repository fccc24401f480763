//! The rules that remember, on a clock that the test turns.

mod history;
mod locks;
mod loops;
mod notices;
mod orders;
mod turns;
mod world;
