//! `outwarden check`

use std::path::PathBuf;

use anyhow::bail;
use outwarden_server::{RuleSource, load_rules};

use crate::state_dir::{StateDirArg, refuse_contained_agent};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The rule file [default: rules.toml in the state folder]
    #[arg(env = "OUTWARDEN_RULES")]
    file: Option<PathBuf>,
    #[command(flatten)]
    state_dir: StateDirArg,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let source = match args.file {
        Some(file) => RuleSource::required(file),
        None => {
            let source = RuleSource::given_or_default(None, &args.state_dir.path()?);
            let file = source.path();
            if !file.exists() {
                refuse_contained_agent()?;
                bail!("{} does not exist. Name a file, or run `outwarden init`", file.display());
            }
            source
        }
    };
    let config = load_rules(&source, &source.read()?)?;
    for warning in config.warnings.iter().chain(&config.test_failures) {
        eprintln!("{warning}\n");
    }
    let (name, tests) = (source.path().display(), config.rules.tests.len());
    match config.test_failures.len() {
        0 if tests == 0 => println!("{name} is valid"),
        0 => println!("{name} is valid. Tests passed: {tests}"),
        failed => bail!("{failed} of {tests} tests in {name} failed"),
    }
    Ok(())
}
