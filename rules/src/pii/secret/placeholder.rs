//! What documentation and redaction put where a secret would be.

/// Whether the body of a key is crossed out, calls itself an example, or is a few words.
pub(super) fn is_placeholder_key(body: &str) -> bool {
    const MARKS: &[&str] = &["xxxxxx", "example", "placeholder", "redacted"];
    let lower = body.to_ascii_lowercase();
    let parts = || body.split(['-', '_', '/', '.']);
    MARKS.iter().any(|mark| lower.contains(mark))
        || parts().any(|part| ["your", "Your", "YOUR"].iter().any(|your| part.starts_with(your)))
        || parts().all(is_word)
}

/// Whether it could be part of a name such as `sk-hynix-q3-20261014`.
fn is_word(part: &str) -> bool {
    let in_one_case = part.bytes().skip(1).all(|c| c.is_ascii_lowercase())
        || part.bytes().all(|c| c.is_ascii_uppercase());
    let is_slug = part.len() <= 9 && !part.bytes().any(|c| c.is_ascii_uppercase());
    part.len() <= 4 || is_slug || (part.len() <= 14 && in_one_case)
}

pub(super) fn is_placeholder_password(password: &str) -> bool {
    #[rustfmt::skip]
    const STAND_INS: &[&str] = &[
        "apikey", "changeme", "dbpass", "dbpassword", "example", "mypass", "mypassword", "pass",
        "passwd", "password", "pw", "pwd", "redacted", "secret", "token",
    ];
    let word = password.to_ascii_lowercase().replace(['-', '_'], "");
    let is_variable = password.strip_prefix('$').is_some_and(|name| {
        name.starts_with(['{', '(']) || name.bytes().all(|c| c.is_ascii_uppercase() || c == b'_')
    });
    let is_slot = (password.starts_with(['{', '[', '‹']) && password.ends_with(['}', ']', '›']))
        || password == "%s";
    is_variable
        || is_slot
        || word.starts_with("your")
        || STAND_INS.contains(&word.as_str())
        || word.chars().all(|c| "x*.…•".contains(c))
}
