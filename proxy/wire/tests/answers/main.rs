//! The gate that model answers pass through.

mod calls;
mod framings;
mod robustness;
mod samples;
mod support;
