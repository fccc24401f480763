//! The operator's commands, run beside a proxy.

use super::{Proxy, outwarden};

impl Proxy {
    /// The exit code, and all that it printed.
    pub(crate) async fn command(&self, args: &[&str]) -> (Option<i32>, String) {
        let mut command = tokio::process::Command::from(outwarden(self.dir.path()));
        let output = command.args(args).output().await.unwrap();
        (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    pub(crate) async fn printed_by(&self, args: &[&str]) -> String {
        self.command(args).await.1
    }
}
