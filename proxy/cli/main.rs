//! The `outwarden` command.

mod admin;
mod ca;
mod check;
mod claim;
mod client;
mod console;
mod control;
mod deliberate;
mod doctor;
mod env;
mod hook;
mod init;
mod integrate;
mod job;
mod log;
mod mcp;
mod report;
mod run;
mod runtime;
mod scan;
mod serve;
mod sign_in;
mod state_dir;
mod status;
mod terminal;
mod try_rules;
mod values;
mod variables;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use clap_complete::Shell;
use outwarden_rules::file::schema;
use outwarden_server::{InvalidRules, StartError};

use self::state_dir::StateDirArg;
use self::terminal::print;

/// A proxy between AI agents and the outside world: each message goes out once, fits its channel
/// and leaks nothing, and a forbidden tool call never runs.
#[derive(Parser)]
#[command(name = "outwarden", version)]
enum Command {
    /// Run the proxy
    Serve(serve::Args),
    /// Start a command behind the proxy, with every variable that it needs
    Run(run::Args),
    /// Print those variables, for a shell, a dotenv file, systemd or launchd
    Env(env::Args),
    /// Write a short rule file to start from
    Init(init::Args),
    /// Show or rotate the certificate authority
    Ca(ca::Args),
    /// Install or remove a runtime's adapter
    Integrate(integrate::Args),
    /// Show a line for each agent
    Status(status::Args),
    /// Show decisions from the audit log
    Log(log::Args),
    /// Find what is configured but not enforced
    Doctor(StateDirArg),
    /// Print a link that signs in to the web console
    Console(StateDirArg),
    #[command(flatten)]
    Control(control::Command),
    /// Check a rule file and run its tests: exit 0 if it is valid, 1 if not
    Check(check::Args),
    /// Show what the rules make of a message or a tool call, with no server: exit 1 if blocked
    Try(try_rules::Args),
    /// Run a command unless another runner holds its topic
    Claim(claim::Args),
    /// Say how a job's run ended, so that the operator hears of three bad ones in a row
    Report(report::Args),
    /// Settle a question with a room's other agents, off the chat
    #[command(subcommand)]
    Deliberate(deliberate::Command),
    /// Run an MCP server that speaks stdio, with its tool calls checked
    Mcp(mcp::Args),
    /// Answer a Claude Code or Codex hook on standard input
    Hook(hook::Args),
    /// Run the detectors over recorded sessions: exit 1 with findings, 2 on bad input
    Scan(scan::Args),
    /// Print the JSON Schema of the rule file
    Schema,
    /// The server that `run` starts where there is none
    #[command(hide = true)]
    Host(serve::ServerArgs),
    /// The process that contains the command of a `run`
    #[command(hide = true)]
    Supervise(run::Supervise),
    /// Print completions for a shell
    Completions {
        /// The shell to complete in
        shell: Shell,
    },
}

/// A send makes a hundred small allocations, and the system's allocator took a tenth of its time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    run(Command::parse()).unwrap_or_else(|error| {
        // A report on a rule file brings its own headings.
        let is_report = error.is::<InvalidRules>()
            || matches!(error.downcast_ref(), Some(StartError::Rules(_)));
        eprintln!("{}{error:#}", if is_report { "" } else { "error: " });
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        // These choose their own exit code.
        Command::Serve(args) => return serve::run(args),
        Command::Run(args) => return run::run(args),
        Command::Log(args) => return log::run(args),
        Command::Doctor(args) => return doctor::run(args),
        Command::Try(args) => return try_rules::run(args),
        Command::Claim(args) => return claim::run(args),
        Command::Deliberate(command) => return deliberate::run(command),
        Command::Mcp(args) => return mcp::run(args),
        Command::Hook(args) => return hook::run(args),
        Command::Scan(args) => return scan::run(args),

        Command::Host(args) => run::host(&args)?,
        Command::Supervise(args) => args.run()?,
        Command::Env(args) => env::run(args)?,
        Command::Init(args) => init::run(args)?,
        Command::Ca(args) => ca::run(args)?,
        Command::Integrate(args) => integrate::run(args)?,
        Command::Status(args) => status::run(args)?,
        Command::Console(args) => console::run(args)?,
        Command::Control(command) => control::run(command)?,
        Command::Check(args) => check::run(args)?,
        Command::Report(args) => report::run(args)?,
        Command::Schema => _ = print(&format!("{:#}", schema::generate()))?,
        Command::Completions { shell } => {
            // Through a buffer, since the generator panics on a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Command::command(), "outwarden", &mut script);
            print(String::from_utf8_lossy(&script).trim_end())?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
