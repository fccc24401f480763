//! Puts real values in a request.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use http::HeaderValue;
use http::request::Parts;
use outwarden_rules::file::Dialect;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::format::{self, Signer};
use super::places;
use super::scrubber::Scrubber;
use super::token::Token;
use crate::compression::Coding;
use crate::params::{Label, Params, Piece, Repeats, form_decode, form_encode};
use crate::path;

/// One agent's secrets, as they stand for one request.
pub struct Keyring {
    signer: Signer,
    /// Of the upstream that the request is for.
    dialect: Dialect,
    secrets: Vec<Secret>,
    /// Basic credentials as they went out, each with what the agent wrote.
    encoded: Vec<(String, String)>,
}

pub struct Secret {
    /// The agent's variable.
    pub name: String,
    /// Of the upstream that it is for.
    pub dialect: Dialect,
    /// Or why this request may not have it.
    pub value: Result<String, Refusal>,
    /// The values that the response must not show.
    pub hidden: Vec<String>,
}

impl Keyring {
    pub fn new(signer: Signer, dialect: Dialect, secrets: Vec<Secret>) -> Self {
        Self { signer, dialect, secrets, encoded: Vec::new() }
    }

    /// `head` has an origin-form URI.
    pub fn fill_head(&mut self, head: &mut Parts) -> Result<(), Refusal> {
        let (path, query) = (head.uri.path(), head.uri.query());
        let new_path = self.fill_path(path)?;
        let new_query = self.fill_query(query.unwrap_or_default())?;
        if new_path.is_some() || new_query.is_some() {
            let (path, query) =
                (new_path.as_deref().unwrap_or(path), new_query.as_deref().or(query));
            let target = query.map_or_else(|| path.to_owned(), |query| format!("{path}?{query}"));
            head.uri = target.parse().map_err(|_| Refusal::TooLong)?;
        }

        let dialect = self.dialect;
        let headers = head.headers.iter_mut();
        for (_, value) in headers.filter(|(name, _)| places::is_header(dialect, name.as_str())) {
            let Ok(written) = value.to_str() else { continue };
            let filled = match self.fill_after_scheme(written)? {
                None => self.fill_basic(written)?,
                filled => filled,
            };
            if let Some(filled) = filled.and_then(|filled| HeaderValue::try_from(filled).ok()) {
                *value = filled;
                value.set_sensitive(true);
            }
        }
        Ok(())
    }

    /// Whether [`Self::fill_body`] could change the body of this request.
    pub fn reads_body(&self, head: &Parts) -> bool {
        self.field(head).is_some()
    }

    /// The new body, unless it stays as it is.
    pub fn fill_body(
        &self,
        head: &Parts,
        body: &mut dyn Read,
    ) -> Result<Option<Vec<Piece>>, Refusal> {
        let Some((label, key)) = self.field(head) else { return Ok(None) };
        let Ok(params) = Params::read(head, body, Repeats::AllCount) else { return Ok(None) };
        params.replacing(label, key, |text| Ok(self.real(text)?.map(str::to_owned)))
    }

    /// For all that comes back, once the head has been filled.
    pub fn scrubber(&self) -> Scrubber {
        let echoes = self.secrets.iter().flat_map(|Secret { name, dialect, hidden, .. }| {
            hidden.iter().map(|value| {
                let token = Token::new(value, *dialect);
                let placeholder = self.signer.sign(name, &token.shape());
                (token.telltale().to_owned(), placeholder[token.telltale_start()..].to_owned())
            })
        });
        Scrubber::new(echoes.chain(self.encoded.iter().cloned()))
    }

    /// For a placeholder that stands alone, or after one word such as `Bearer`. With more before it,
    /// the key would be a wrong one, which some APIs quote in part.
    pub(super) fn fill_after_scheme(&self, text: &str) -> Result<Option<String>, Refusal> {
        let Some(found) = format::find(text) else { return Ok(None) };
        let (before, rest) = text.split_at(found.start);
        let is_word = |word: &str| word.bytes().all(|it| it.is_ascii_alphabetic() || it == b'-');
        if !(before.is_empty() || before.strip_suffix(' ').is_some_and(is_word)) {
            return Ok(None);
        }
        Ok(self.real(rest)?.map(|real| [before, real].concat()))
    }

    fn fill_basic(&mut self, header: &str) -> Result<Option<String>, Refusal> {
        let basic = header.split_once(' ').filter(|it| it.0.eq_ignore_ascii_case("basic"));
        let Some((scheme, written)) = basic else { return Ok(None) };
        let pair = STANDARD_PAD_INDIFFERENT.decode(written.trim()).unwrap_or_default();
        let pair = str::from_utf8(&pair).unwrap_or_default();
        let Some(found) = format::find(pair) else { return Ok(None) };
        let (before, after) = (&pair[..found.start], &pair[found.end..]);
        // Some APIs take the key as the user's name.
        let is_name = before.is_empty() && after.starts_with(':');
        let is_password =
            after.is_empty() && before.split_once(':').is_some_and(|it| it.1.is_empty());
        if !is_name && !is_password {
            return Ok(None);
        }
        let Some(real) = self.real(&pair[found])? else { return Ok(None) };
        let encoded = STANDARD.encode([before, real, after].concat());
        let bare = |base64: &str| base64.trim().trim_end_matches('=').to_owned();
        self.encoded.push((bare(&encoded), bare(written)));
        Ok(Some(format!("{scheme} {encoded}")))
    }

    fn fill_path(&self, encoded: &str) -> Result<Option<String>, Refusal> {
        const ESCAPED: &AsciiSet =
            &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'?').add(b'`');

        let Some(end) = format::end_of_first(encoded) else { return Ok(None) };
        let (start, rest) = (path::decoded(&encoded[..end]), &encoded[end..]);
        let found = format::find(&start).filter(|_| rest.is_empty() || rest.starts_with('/'));
        let Some(found) = found else { return Ok(None) };
        let (before, placeholder) = start.split_at(found.start);
        let is_channels = places::is_in_path(self.dialect, before, placeholder);
        let may_be_url = before == "/" && places::is_general(self.dialect);
        if !is_channels && !may_be_url {
            return Ok(None);
        }
        // Only a value that is itself a URL says that such an upstream takes it in a path.
        let token = self.token(placeholder)?.filter(|token| is_channels || !token.url.is_empty());
        Ok(token.map(|it| format!("{before}{}{rest}", utf8_percent_encode(it.credential, ESCAPED))))
    }

    fn fill_query(&self, query: &str) -> Result<Option<String>, Refusal> {
        if !format::is_in(query.as_bytes()) {
            return Ok(None);
        }
        let fill = |pair: &str| {
            let found = pair.split_once('=').filter(|it| places::is_query_key(self.dialect, it.0));
            let Some((key, value)) = found else { return Ok(pair.to_owned()) };
            let real = self.real(&String::from_utf8_lossy(&form_decode(value.as_bytes())))?;
            Ok(real.map_or_else(|| pair.to_owned(), |it| format!("{key}={}", form_encode(it))))
        };
        Ok(Some(query.split('&').map(fill).collect::<Result<Vec<_>, _>>()?.join("&")))
    }

    fn field(&self, head: &Parts) -> Option<(Label, &'static str)> {
        let key = places::field(self.dialect)?;
        Coding::of(&head.headers).filter(|coding| *coding == Coding::Identity)?;
        Some((Label::of(head)?, key))
    }

    fn real(&self, text: &str) -> Result<Option<&str>, Refusal> {
        Ok(self.token(text)?.map(|token| token.credential))
    }

    /// What `text` stands for, if all of it is a placeholder.
    fn token(&self, text: &str) -> Result<Option<Token<'_>>, Refusal> {
        if format::find(text) != Some(0..text.len()) {
            return Ok(None);
        }
        let secret = self.secrets.iter().find(|it| self.signer.has_signed(&it.name, text));
        let Secret { value, dialect, .. } = secret.ok_or(Refusal::Foreign)?;
        Ok(Some(Token::new(value.as_ref().map_err(Refusal::clone)?, *dialect)))
    }
}

/// Why a placeholder is not replaced. `name` is the agent's variable.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "This server did not give this agent that placeholder, so nothing was sent. Start the agent \
         with `outwarden run` to get its own."
    )]
    Foreign,
    #[error(
        "{name} is a secret for the upstream `{upstream}` alone, so nothing was sent. Use another \
         key here, or change that secret's `upstream`."
    )]
    OtherUpstream { name: String, upstream: String },
    #[error(
        "{name} may not go to this address, so nothing was sent. Use HTTPS, and a host that \
         `hosts` in [upstream.{upstream}] names in full."
    )]
    OtherAddress { name: String, upstream: String },
    /// With the name, the cause and the remedy.
    #[error("The server has no real value for {0}.")]
    Unset(String),
    #[error("The URL is too long with the real token in it, so nothing was sent. Shorten it.")]
    TooLong,
}
