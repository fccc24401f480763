//! The gate that model answers pass through.

mod calls;
mod framings;
mod histories;
mod keep_alives;
mod robustness;
mod samples;
mod support;
