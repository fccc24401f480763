//! Which requests a channel counts together.

/// What a channel counts a request under. It may hold a token, and so has no `Debug`.
pub struct Scopes {
    /// The bot, webhook or account.
    pub bot: String,
    pub method: String,
    /// Empty where the request names none.
    pub chat: String,
    /// What a limit on this request covers, unless the answer says.
    pub usual: Extent,
    /// What it may cover instead, on a channel that does not say which it means.
    pub wider: Option<Extent>,
}

/// Which of one bot's requests a limit covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    Bot,
    Method,
    Chat,
    MethodInChat,
}

impl Extent {
    pub(super) const ALL: [Self; 4] = [Self::Bot, Self::Method, Self::Chat, Self::MethodInChat];
}

impl Scopes {
    /// The bot, the method and the chat, each empty if `extent` covers all.
    pub fn parts(&self, extent: Extent) -> [&str; 3] {
        match extent {
            Extent::Bot => [&self.bot, "", ""],
            Extent::Method => [&self.bot, &self.method, ""],
            Extent::Chat => [&self.bot, "", &self.chat],
            Extent::MethodInChat => [&self.bot, &self.method, &self.chat],
        }
    }
}
