//! Here-documents that are plain text. They are read without the grammar, which can end one on
//! another line than a shell does.

/// The text that `"$(cat <<'EOF' … EOF)"` stands for, which is how agents write a commit message.
pub(super) fn substituted(string: &str) -> Option<&str> {
    let inside = string.strip_prefix("\"$(cat")?.strip_suffix(")\"")?;
    let inside = inside.trim_start_matches(' ').strip_prefix("<<")?.trim_start_matches(' ');
    let (start, lines) =
        inside.trim_end_matches([' ', '\t']).strip_suffix('\n')?.split_once('\n')?;
    Some(body(start, lines)?.trim_end_matches('\n'))
}

/// The text in `lines`, which end with the delimiter that `start` names, unless a shell would
/// expand any of it or might end it sooner.
pub(super) fn body<'a>(start: &str, lines: &'a str) -> Option<&'a str> {
    let in_quotes = |quote| start.strip_prefix(quote)?.strip_suffix(quote);
    let quoted = in_quotes('\'').or_else(|| in_quotes('"'));
    let delimiter = quoted.unwrap_or(start);
    let body = lines.strip_suffix(delimiter)?;

    let ends_sooner =
        |text: &str| text.lines().any(|line| line.trim_start().starts_with(delimiter));
    let is_plain = !delimiter.is_empty()
        && delimiter.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && (quoted.is_some() || !body.contains(['$', '`', '\\']))
        && (body.is_empty() || body.ends_with('\n') && !body.ends_with("\\\n"))
        && !body.contains(|c: char| c.is_control() && !"\n\t\r".contains(c))
        && !ends_sooner(body)
        && !ends_sooner(&body.replace("\\\n", ""));
    is_plain.then_some(body)
}
