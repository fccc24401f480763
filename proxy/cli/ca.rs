//! `outwarden ca`

use anyhow::bail;
use outwarden_server::{CaFiles, StateDir, StateError};

use crate::state_dir::{StateDirArg, refuse_contained_agent};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// With none, the CA is shown, and made if there is none yet
    action: Option<Action>,
    #[command(flatten)]
    state_dir: StateDirArg,
}

#[derive(Clone, clap::ValueEnum)]
enum Action {
    /// Replace the CA, and keep the old one as a backup
    Rotate,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let folder = args.state_dir.path()?;
    match args.action {
        None => show(&CaFiles::prepare(&folder)?)?,
        Some(Action::Rotate) => match StateDir::open(folder) {
            Err(StateError::InUse(folder)) => bail!(
                "a server is signing with the CA in {}. Stop it, then rotate",
                folder.display()
            ),
            Err(error) => return refuse_contained_agent().and(Err(error.into())),
            Ok(state) => rotate(&state)?,
        },
    }
    Ok(())
}

fn rotate(state: &StateDir) -> anyhow::Result<()> {
    state.rotate_ca()?;
    let files = state.ca();
    show(&files)?;
    if files.previous.exists() {
        println!("backup       {}", files.previous.display());
    }
    println!("\nRestart each agent, and replace any copy of the old certificate.");
    Ok(())
}

fn show(files: &CaFiles) -> anyhow::Result<()> {
    let summary = files.summary()?;
    println!("certificate  {}", files.certificate.display());
    println!("bundle       {}", files.bundle.display());
    println!("subject      {}", summary.subject);
    println!("sha-256      {}", summary.fingerprint);
    println!("expires      {}", summary.expires);
    Ok(())
}
