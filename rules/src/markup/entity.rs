//! Character references, such as `&amp;` and `&#52;`.

/// The references that a language knows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Entities {
    /// `&lt;`, `&gt;` and `&amp;`.
    Slack,
    /// Those, `&quot;` and numbers, all with or without the semicolon.
    Telegram,
    Html,
}

impl Entities {
    /// The character that `rest` starts with a reference to, and that reference's length.
    pub(super) fn parse(self, rest: &str) -> Option<(char, usize)> {
        let body = rest.strip_prefix('&')?;
        match self {
            Self::Slack => {
                let (name, shown) = BASIC[..3].iter().find(|(name, _)| body.starts_with(name))?;
                body[name.len()..].starts_with(';').then_some((*shown, name.len() + 2))
            }
            Self::Telegram => {
                let (shown, len) = telegram(body)?;
                Some((shown, 1 + len + usize::from(body[len..].starts_with(';'))))
            }
            Self::Html => {
                let len = body.find(|c: char| !c.is_ascii_alphanumeric() && c != '#')?;
                let reference = body[len..].starts_with(';').then(|| &rest[..len + 2])?;
                Some((htmlize::unescape(reference).parse().ok()?, reference.len()))
            }
        }
    }

    /// Undoes every reference in `raw`, once.
    pub(super) fn decode(self, mut raw: &str) -> String {
        let mut decoded = String::with_capacity(raw.len());
        while let Some(at) = raw.find('&') {
            let (shown, len) = self.parse(&raw[at..]).unwrap_or(('&', 1));
            decoded.push_str(&raw[..at]);
            decoded.push(shown);
            raw = &raw[at + len..];
        }
        decoded + raw
    }
}

/// Reads what follows the ampersand, up to any semicolon.
fn telegram(body: &str) -> Option<(char, usize)> {
    if let Some((code, len)) = telegram_number(body) {
        return Some((char::from_u32(code)?, len));
    }
    let len = body.bytes().take_while(u8::is_ascii_alphabetic).count();
    let (_, shown) = BASIC.iter().find(|(name, _)| *name == &body[..len])?;
    Some((*shown, len))
}

/// Whether `text` refers to half of a UTF-16 pair, which Telegram refuses.
pub(super) fn has_surrogate(text: &str) -> bool {
    let numbers = text.split('&').skip(1).filter_map(telegram_number);
    numbers.map(|(code, _)| code).any(|code| (0xd800..=0xdfff).contains(&code))
}

fn telegram_number(body: &str) -> Option<(u32, usize)> {
    let (prefix, radix) = match body.as_bytes() {
        [b'#', b'x', ..] => (2, 16),
        [b'#', ..] => (1, 10),
        _ => return None,
    };
    let len = prefix + body[prefix..].chars().take_while(|c| c.is_digit(radix)).count();
    let code = u32::from_str_radix(&body[prefix..len], radix).ok()?;
    (code != 0 && len <= MAX_TELEGRAM_NUMBER).then_some((code, len))
}

const BASIC: [(&str, char); 4] = [("lt", '<'), ("gt", '>'), ("amp", '&'), ("quot", '"')];

/// Telegram shows a numeric reference that is longer than `#1114110` as it is written.
const MAX_TELEGRAM_NUMBER: usize = 8;
