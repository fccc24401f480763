//! A call's parameters, from its query and from a JSON or form body.

use std::collections::HashMap;
use std::time::Duration;

use outwarden_rules::parse_duration;
use serde_json::{Map, Value};

use crate::failure::Failure;

pub(super) struct Params(HashMap<String, String>);

impl Params {
    /// The body overrides the query. Its type is sniffed, since `curl -d` labels JSON as a form.
    pub(super) fn read(query: &str, body: &[u8]) -> Result<Self, Failure> {
        let unreadable = || Failure::BadApiCall("The body must be a JSON object or a form.".into());
        let body = str::from_utf8(body).map_err(|_| unreadable())?.trim();
        let mut params: HashMap<_, _> =
            form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        if body.starts_with('{') {
            let object: Map<_, _> = serde_json::from_str(body).map_err(|_| unreadable())?;
            params.extend(object.into_iter().filter_map(|(name, value)| match value {
                Value::Null => None,
                Value::String(text) => Some((name, text)),
                other => Some((name, other.to_string())),
            }));
        } else if body.is_empty() || body.contains('=') {
            params.extend(form_urlencoded::parse(body.as_bytes()).into_owned());
        } else {
            return Err(unreadable());
        }
        Ok(Self(params))
    }

    /// None if it was left out, and a failure that says what was `expected` if it does not parse.
    pub(super) fn get<T>(
        &self,
        name: &str,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, Failure> {
        let wrong = || Failure::BadApiCall(format!("`{name}` must be {expected}."));
        self.0.get(name).map(|text| parse(text).ok_or_else(wrong)).transpose()
    }

    pub(super) fn duration(&self, name: &str) -> Result<Option<Duration>, Failure> {
        self.get(name, "a number of seconds or a length of time, such as 30s", |text| {
            match text.parse() {
                Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
                Err(_) => parse_duration(text).ok(),
            }
        })
    }
}
