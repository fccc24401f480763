//! The dialects of the Markdown family.

use super::entity::Entities;
use super::special::Special;

/// What sets one dialect apart.
pub(super) struct Dialect {
    /// Also says whether it has escapes (`\`), links (`[`) and bracketed forms (`<`).
    pub(super) special: Special,
    /// The marks that come in pairs.
    pub(super) marks: &'static [&'static str],
    /// What a pair of marks cannot reach across.
    pub(super) barrier: Option<&'static str>,
    /// The signs that make a line a quote or a heading.
    pub(super) line_prefixes: &'static [&'static str],
    pub(super) entities: Option<Entities>,
    /// Whether a word after an opening fence names a language, or is already code.
    pub(super) fence_language: bool,
    /// Whether it has `<target|label>`.
    pub(super) piped_links: bool,
    pub(super) html: bool,
}

pub(super) static MARKDOWN: Dialect = Dialect {
    special: Special::new(b"\n:`*_~\\[]<&"),
    marks: &["*", "**", "_", "__", "~~"],
    barrier: Some("\n\n"),
    line_prefixes: &["> ", "# ", "## ", "### ", "#### ", "##### ", "###### "],
    entities: Some(Entities::Html),
    fence_language: true,
    piped_links: false,
    html: false,
};

pub(super) static RICH_MARKDOWN: Dialect = Dialect {
    special: Special::new(b"\n:`*_~|=\\[]<&"),
    marks: &["*", "**", "_", "__", "~~", "||", "=="],
    barrier: MARKDOWN.barrier,
    line_prefixes: &["> ", ">", "# ", "## ", "### ", "#### ", "##### ", "###### "],
    entities: Some(Entities::Html),
    fence_language: true,
    piped_links: false,
    html: true,
};

pub(super) static DISCORD: Dialect = Dialect {
    special: Special::new(b"\n:`*_~|\\[]<"),
    marks: &["*", "**", "_", "__", "~~", "||"],
    barrier: None,
    line_prefixes: &["> ", ">>> ", "# ", "## ", "### ", "-# "],
    entities: None,
    fence_language: true,
    piped_links: false,
    html: false,
};

pub(super) static SLACK: Dialect = Dialect {
    special: Special::new(b"\n:`*_~<&"),
    marks: &["*", "_", "~"],
    barrier: Some("\n"),
    line_prefixes: &["> ", "&gt; "],
    entities: Some(Entities::Slack),
    fence_language: false,
    piped_links: true,
    html: false,
};

pub(super) static WHATSAPP: Dialect = Dialect {
    special: Special::new(b"\n:`*_~"),
    marks: &["*", "_", "~"],
    barrier: Some("\n"),
    line_prefixes: &["> "],
    entities: None,
    fence_language: false,
    piped_links: false,
    html: false,
};

/// The paired marks of every dialect. Quote and heading signs stay, as they can carry meaning.
pub(super) static PAIRED_MARKS: Dialect = Dialect {
    special: Special::new(b":`*_~|\\[]"),
    marks: &["*", "**", "_", "__", "~", "~~", "||"],
    barrier: None,
    line_prefixes: &[],
    entities: None,
    fence_language: true,
    piped_links: false,
    html: false,
};

/// Markdown as models write it for Telegram, mixed with Telegram's own marks.
pub(super) static FOR_TELEGRAM: Dialect = Dialect {
    special: Special::new(b"\n:`*_~|\\[]"),
    barrier: Some("\n\n"),
    line_prefixes: HEADINGS,
    ..PAIRED_MARKS
};

/// Markdown as models write it for Slack and WhatsApp, whose marks end with their line.
pub(super) static FOR_CHATS: Dialect = Dialect {
    special: Special::new(b"\n:`*_~\\[]<"),
    barrier: Some("\n"),
    line_prefixes: HEADINGS,
    piped_links: true,
    ..PAIRED_MARKS
};

const HEADINGS: &[&str] = &["# ", "## ", "### ", "#### ", "##### ", "###### "];
