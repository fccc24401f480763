//! `outwarden schema`

use std::process::ExitCode;

use outwarden_rules::file::schema;

use crate::status::terminal::print;

#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) fn run(Args {}: Args) -> anyhow::Result<ExitCode> {
    print(&format!("{:#}", schema::generate()))?;
    Ok(ExitCode::SUCCESS)
}
