//! The detectors: over recorded sessions, and live.

mod cycles;
mod live;
mod ordinary;
mod sub_types;
mod support;
