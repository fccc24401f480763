//! The store, through its public interface.

mod contract;
mod journal;
mod support;
