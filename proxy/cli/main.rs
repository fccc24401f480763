//! The `outwarden` command.

mod ca;
mod check;
mod claim;
mod client;
mod completions;
mod console;
mod deliberate;
mod doctor;
mod env;
mod hook;
mod init;
mod integrate;
mod job;
mod log;
mod mcp;
mod rehearse;
mod report;
mod run;
mod scan;
mod schema;
mod serve;
mod state_dir;
mod status;
mod steer;

use std::process::ExitCode;

use clap::Parser;
use outwarden_server::{InvalidRules, StartError};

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
    Doctor(doctor::Args),
    /// Print a link that signs in to the web console
    Console(console::Args),
    #[command(flatten)]
    Steer(steer::Command),
    /// Check a rule file and run its tests: exit 0 if it is valid, 1 if not
    Check(check::Args),
    /// Show what the rules make of a message or a tool call, with no server: exit 1 if blocked
    Try(rehearse::Args),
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
    Schema(schema::Args),
    /// Print completions for a shell
    Completions(completions::Args),
}

/// A send makes a hundred small allocations, and the system's allocator took a tenth of its time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let ran = match Command::parse() {
        Command::Serve(args) => serve::run(args),
        Command::Run(args) => run::run(args),
        Command::Env(args) => env::run(args),
        Command::Init(args) => init::run(args),
        Command::Ca(args) => ca::run(args),
        Command::Integrate(args) => integrate::run(args),
        Command::Status(args) => status::run(args),
        Command::Log(args) => log::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Console(args) => console::run(args),
        Command::Steer(args) => steer::run(args),
        Command::Schema(args) => schema::run(args),
        Command::Completions(args) => completions::run(args),

        Command::Check(args) => check::run(args),
        Command::Try(args) => rehearse::run(args),
        Command::Claim(args) => claim::run(args),
        Command::Report(args) => report::run(args),
        Command::Deliberate(command) => deliberate::run(command),
        Command::Mcp(args) => mcp::run(args),
        Command::Hook(args) => hook::run(args),
        Command::Scan(args) => scan::run(args),
    };
    ran.unwrap_or_else(|error| {
        // A report on a rule file brings its own headings.
        let is_report = error.is::<InvalidRules>()
            || matches!(error.downcast_ref(), Some(StartError::Rules(_)));
        eprintln!("{}{error:#}", if is_report { "" } else { "error: " });
        ExitCode::FAILURE
    })
}
