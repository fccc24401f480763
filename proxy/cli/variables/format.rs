//! Variables, quoted for whatever will read them.

use super::Variable;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Format {
    /// For `eval` in sh, bash or zsh
    Shell,
    /// For `source` in fish
    Fish,
    /// A .env file
    Dotenv,
    /// A drop-in for a systemd service
    Systemd,
    /// A key for a launchd property list
    Launchd,
}

impl Format {
    pub(crate) fn write(self, variables: &[Variable]) -> String {
        let lines: String = variables.iter().map(|(name, value)| self.line(name, value)).collect();
        match self {
            Self::Shell | Self::Fish | Self::Dotenv => lines,
            Self::Systemd => format!("[Service]\n{lines}"),
            Self::Launchd => format!("<key>EnvironmentVariables</key>\n<dict>\n{lines}</dict>\n"),
        }
    }

    fn line(self, name: &str, value: &str) -> String {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./:@%".contains(c);
        let bare = !value.is_empty() && value.chars().all(is_plain);
        match self {
            Self::Shell if bare => format!("export {name}={value}\n"),
            Self::Shell => format!("export {name}='{}'\n", value.replace('\'', r"'\''")),
            Self::Fish => {
                format!("set -gx {name} '{}'\n", value.replace('\\', r"\\").replace('\'', r"\'"))
            }
            Self::Dotenv if bare => format!("{name}={value}\n"),
            // Readers agree on single quotes, but these cannot hold everything.
            Self::Dotenv if !value.contains(['\'', '\\', '\n']) => format!("{name}='{value}'\n"),
            Self::Dotenv => format!("{name}=\"{}\"\n", backslashed(value)),
            Self::Systemd => {
                format!("Environment=\"{name}={}\"\n", backslashed(value).replace('%', "%%"))
            }
            Self::Launchd => {
                let text = value.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
                format!("  <key>{name}</key>\n  <string>{text}</string>\n")
            }
        }
    }
}

fn backslashed(value: &str) -> String {
    value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}
