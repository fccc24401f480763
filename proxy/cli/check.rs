//! `outwarden check`

use std::path::PathBuf;

use outwarden_server::{RuleSource, load_rules};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The rule file
    #[arg(env = "OUTWARDEN_RULES")]
    file: PathBuf,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let source = RuleSource::required(args.file.clone());
    let config = load_rules(&source, &source.read()?)?;
    for warning in config.warnings.iter().chain(&config.test_failures) {
        eprintln!("{warning}\n");
    }
    let (name, tests) = (args.file.display(), config.rules.tests.len());
    match config.test_failures.len() {
        0 if tests == 0 => println!("{name} is valid"),
        0 => println!("{name} is valid. Tests passed: {tests}"),
        failed => anyhow::bail!("{failed} of {tests} tests in {name} failed"),
    }
    Ok(())
}
