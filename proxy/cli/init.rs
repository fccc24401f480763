//! `outwarden init`

use std::fs::{DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use anyhow::{Context, bail};

use crate::state_dir::{StateDirArg, refuse_contained_agent};

const RULES: &str = include_str!("init/rules.toml");

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to write it [default: rules.toml in the state folder, which applies with no flag]
    #[arg(env = "OUTWARDEN_RULES")]
    file: Option<PathBuf>,
    #[command(flatten)]
    state_dir: StateDirArg,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let (path, next) = match args.file {
        Some(path) => (path, "Give it to `serve` or `run` with --rules"),
        None => {
            let folder = args.state_dir.path()?;
            let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
            made.with_context(|| format!("cannot make {} (see --state-dir)", folder.display()))?;
            (folder.join("rules.toml"), "It applies whenever you save it")
        }
    };
    let name = path.display();
    match File::create_new(&path).and_then(|mut file| file.write_all(RULES.as_bytes())) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
            bail!("{name} exists, and was left as it is. Edit it, or name another file")
        }
        Err(cause) => {
            if cause.kind() == ErrorKind::ReadOnlyFilesystem {
                refuse_contained_agent()?;
            }
            bail!("cannot write {name}: {cause}")
        }
        Ok(()) => {}
    }
    println!("Wrote {name}. {next}.");
    Ok(())
}
