//! The secrets that authorise a request.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::AUTHORIZATION;
use http::request::Parts;
use outwarden_rules::Credential;

use crate::params::Node;
use crate::path;

/// The credentials in the usual places: `Authorization` and the token parameters.
pub(crate) fn of(head: &Parts, root: Node<'_>) -> Vec<Credential> {
    let mut found = Vec::from_iter(in_params(root, &["token", "access_token"]));
    for value in head.headers.get_all(AUTHORIZATION).iter().flat_map(|value| value.to_str()) {
        let (scheme, secret) = value.trim().rsplit_once(' ').unwrap_or(("", value));
        found.extend(credential(secret));
        if scheme.trim().eq_ignore_ascii_case("basic") {
            found.extend(password(secret));
        }
    }
    found
}

/// The API keys in other common headers and parameters.
pub(crate) fn api_keys<'a>(head: &'a Parts, root: Node<'a>) -> impl Iterator<Item = Credential> {
    let headers = head.headers.iter().filter(|(name, _)| names_key(name.as_str()));
    let headers = headers.filter_map(|(_, value)| credential(value.to_str().ok()?));
    headers.chain(in_params(root, &["api_key", "apikey", "api_token"]))
}

pub(crate) fn names_key(header: &str) -> bool {
    ["api-key", "apikey", "api_key", "-token", "-secret", "-auth-key", "subscription-key"]
        .iter()
        .any(|ending| header.ends_with(ending))
}

/// A secret that a route found in the lower-cased path, in the case that it was written in.
pub(crate) fn in_path(head: &Parts, folded: &str) -> Option<Credential> {
    let path = path::decoded(head.uri.path());
    credential(path.rsplit(['/', ':']).find(|piece| piece.eq_ignore_ascii_case(folded))?)
}

fn in_params(root: Node<'_>, keys: &[&str]) -> impl Iterator<Item = Credential> {
    let params = root.children().filter(|param| keys.contains(&param.key()));
    params.filter_map(|param| credential(param.text().ok()?))
}

/// An API that takes a key as the user name leaves the password empty.
fn password(basic: &str) -> Option<Credential> {
    let pair = String::from_utf8(BASE64_STANDARD.decode(basic).ok()?).ok()?;
    let (user, password) = pair.split_once(':')?;
    credential(password).or_else(|| credential(user))
}

fn credential(secret: &str) -> Option<Credential> {
    (!secret.is_empty()).then(|| Credential(secret.to_owned()))
}
