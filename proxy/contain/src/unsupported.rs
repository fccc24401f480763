//! Systems other than Linux, where nothing is contained.

use std::convert::Infallible;
use std::process::Command;

use crate::error::Error;
use crate::plan::{Plan, Protected};

pub struct Contained(Infallible);

impl Contained {
    pub async fn start(_: Command, _: Plan) -> Result<Self, Error> {
        let (cause, remedy) = ("containment needs Linux".into(), "Run the agent on Linux".into());
        Err(Error::Unavailable { cause, remedy })
    }

    pub async fn release(&mut self) -> Result<(), Error> {
        match self.0 {}
    }

    pub async fn signal(&mut self, _: i32) {}

    pub async fn protect(&mut self, _: Protected) {}

    pub async fn wait(&mut self, _: impl FnMut(String)) -> Result<std::process::ExitStatus, Error> {
        match self.0 {}
    }
}

pub fn is_inside() -> bool {
    false
}

pub fn supervise(_: Command, _: impl FnOnce(std::io::Error) -> u8) -> Result<(), Error> {
    Err(Error::Failed("containment needs Linux".into()))
}
