//! The detectors: over recorded sessions, and live.

mod live;
mod sub_types;
mod support;
