//! Passwords on a command line, after an option whose name does not say so: `mysql -p…`.

use std::ops::Range;

use super::value::Value;

/// `options` are as in `data/secret-names.toml`.
pub(super) fn password(text: &str, program_end: usize, options: &[String]) -> Option<Range<usize>> {
    let near = &text[..text.floor_char_boundary(program_end + REACH)];
    let line = near[program_end..].split(['\n', '|', ';']).next()?;
    options.iter().find_map(|option| {
        let has_user = option.ends_with(':');
        let lead = option.trim_end_matches([':', '\'']);
        let start = program_end + line.find(option.trim_end_matches(':'))? + lead.len();
        let mut value = Value::at(near, start, &[]);
        if has_user {
            let (user, password) = value.text.split_once(':')?;
            (value.text, value.range.start) = (password, value.range.start + user.len() + 1);
        }
        let is_password = value.text.len() >= 6
            && !value.text.contains(' ')
            && (has_user || value.has_digit_or_sign() && !value.is_slug() || value.is_random());
        (is_password && !value.is_reference()).then_some(value.range)
    })
}

const REACH: usize = 512;
