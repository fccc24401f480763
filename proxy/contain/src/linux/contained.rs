//! A contained command, as `run` sees it from outside.

use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus};

use rustix::io::{FdFlags, fcntl_setfd};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;

use super::channel::{self, Order, Report};
use super::ids;
use super::remedy::Required;
use crate::error::Error;
use crate::plan::{Plan, Protected};

pub struct Contained(Lines<BufReader<UnixStream>>);

impl Contained {
    /// `supervisor` must call [`crate::supervise`]. The command waits for [`Self::release`].
    pub async fn start(mut supervisor: Command, plan: Plan) -> Result<Self, Error> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        fcntl_setfd(&theirs, FdFlags::empty()).map_err(std::io::Error::from)?;
        supervisor.env(channel::VARIABLE, theirs.as_raw_fd().to_string());
        // Never waited for, since it stays for whatever the command leaves running.
        let supervisor = tokio::process::Command::from(supervisor).spawn()?;
        drop(theirs);
        ours.set_nonblocking(true)?;
        let mut contained = Self(BufReader::new(UnixStream::from_std(ours)?).lines());

        contained.report().await?;
        ids::map(supervisor.id().unwrap_or_default()).required("map user ids")?;
        contained.order(&Order::Prepare(plan.into())).await?;
        contained.report().await?;
        Ok(contained)
    }

    pub async fn release(&mut self) -> Result<(), Error> {
        self.order(&Order::Start).await
    }

    pub async fn signal(&mut self, signal: i32) {
        // If the supervisor has gone, `wait` says so.
        let _ = self.order(&Order::Signal(signal)).await;
    }

    pub async fn protect(&mut self, protected: Protected) {
        let _ = self.order(&Order::Protect(protected)).await;
    }

    /// It can be cancelled and called again.
    pub async fn wait(&mut self, mut warn: impl FnMut(String)) -> Result<ExitStatus, Error> {
        loop {
            match self.report().await? {
                Report::Ended(status) => return Ok(ExitStatus::from_raw(status)),
                Report::Uncovered(cause) => warn(cause),
                _ => {}
            }
        }
    }

    async fn order(&mut self, order: &Order) -> Result<(), Error> {
        Ok(self.0.get_mut().write_all(&channel::line(order)?).await?)
    }

    async fn report(&mut self) -> Result<Report, Error> {
        let line = self.0.next_line().await.ok().flatten();
        match line.and_then(|line| serde_json::from_str(&line).ok()) {
            Some(Report::Failed(error)) => Err(error),
            Some(report) => Ok(report),
            None => Err(Error::Failed("the agent's supervisor was killed".into())),
        }
    }
}
