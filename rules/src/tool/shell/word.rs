//! One word of a command, as its program would get it.

#[derive(Clone, Debug)]
pub(crate) struct Word {
    /// With quoting undone. Expansions stay as they were written.
    pub(crate) text: String,
    /// The shell expands nothing in it.
    pub(crate) is_literal: bool,
}

impl Word {
    /// The words of one simple command. Any other syntax ends up in a word that is not literal.
    pub(crate) fn split(command: &str) -> Vec<Self> {
        let (mut quote, mut is_escaped) = (None, false);
        let is_gap = |c| {
            match (quote, c) {
                _ if is_escaped => is_escaped = false,
                (Some(open), _) if c == open => quote = None,
                (None | Some('"'), '\\') => is_escaped = true,
                (None, '\'' | '"') => quote = Some(c),
                (None, ' ' | '\t') => return true,
                _ => {}
            }
            false
        };
        command.split(is_gap).filter(|word| !word.is_empty()).map(Self::unquote).collect()
    }

    pub(super) fn unquote(source: &str) -> Self {
        let mut word = Self { text: String::with_capacity(source.len()), is_literal: true };
        let mut quote = None;
        let mut chars = source.chars().peekable();
        while let Some(c) = chars.next() {
            match (quote, c) {
                (Some(open), _) if c == open => quote = None,
                (Some('\''), _) => word.text.push(c),
                (None, '\'' | '"') => quote = Some(c),
                (_, '\\') => match chars.next() {
                    Some('\n') => {}
                    Some(next) if quote.is_none() || "$`\"\\".contains(next) => {
                        word.text.push(next)
                    }
                    Some(next) => word.text.extend([c, next]),
                    None => word.is_literal = false,
                },
                (None, '$') if matches!(chars.peek(), Some('\'' | '"')) => word.is_literal = false,
                _ => {
                    let is_special = match c {
                        '$' | '`' | '\0' => true,
                        _ if quote.is_some() => false,
                        '~' => word.text.is_empty() || word.text.ends_with(['=', ':']),
                        // zsh expands `=name` to that program's path.
                        '=' => word.text.is_empty() && chars.peek().is_some(),
                        '#' => word.text.is_empty(),
                        _ => c.is_control() || "*?[]{}()<>|&; ".contains(c),
                    };
                    word.is_literal &= !is_special;
                    word.text.push(c);
                }
            }
        }
        word.is_literal &= quote.is_none();
        word
    }

    pub(super) fn append(&mut self, rest: &Self) {
        self.text += &rest.text;
        self.is_literal &= rest.is_literal;
    }

    /// Its base name, in lower case since macOS finds programs in any.
    pub(crate) fn program(&self) -> String {
        self.text.rsplit('/').next().unwrap_or_default().to_lowercase()
    }

    pub(crate) fn is_option(&self) -> bool {
        self.text.starts_with('-')
    }

    /// Whether it is this short option, alone or among others, or an abbreviation of the long one.
    pub(super) fn sets(&self, short: &[char], long: &str) -> bool {
        match self.text.strip_prefix("--") {
            Some(name) => !name.is_empty() && long.starts_with(name),
            None => self.is_option() && self.text.contains(short),
        }
    }
}
