//! Discord's rate limits: one for each route in each channel, guild or webhook, and a global one.

use bytes::Bytes;
use http::header::VIA;
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use outwarden_rules::rate_limit::{Extent, Pause, Remaining, Scopes};
use serde_json::json;

use super::{Discord, is_interaction};
use crate::chat::pause::{self, Counted, RateLimits};
use crate::params::Params;
use crate::path::{self, Path};

impl RateLimits for Discord {
    fn scopes(&self, request: Counted<'_>) -> Option<Scopes> {
        let path = Path::folded(request.head.uri.path());
        let segments = path.segments();
        let start = segments.iter().position(|it| *it == "api").map_or(0, |api| api + 1);
        let route = match &segments[start..] {
            [version, route @ ..] if path::is_version(version) => route,
            route => route,
        };
        let bot = request.credential().unwrap_or(ANONYMOUS);
        // The major parameter is what has a bucket of its own for each route.
        let (bot, major) = match route {
            ["interactions", _, _, ..] => (INTERACTIONS, 3),
            ["webhooks", _, token, ..] if is_interaction(token) => (INTERACTIONS, 3),
            ["webhooks", _, _, ..] => (ANONYMOUS, 3),
            ["channels" | "guilds" | "lobbies" | "webhooks", _, ..] => (bot, 2),
            _ => (bot, 0),
        };
        let (major, rest) = route.split_at(major);

        let mut method = request.head.method.to_string();
        for segment in rest {
            let is_id = segment.bytes().all(|byte| byte.is_ascii_digit());
            method.extend(["/", if is_id { ":id" } else { segment }]);
            // Every emoji shares one bucket.
            if *segment == "reactions" {
                break;
            }
        }
        let (bot, chat) = (bot.to_owned(), major.join("/"));
        Some(Scopes { bot, method, chat, usual: Extent::MethodInChat, wider: None })
    }

    fn pause(&self, status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Option<Pause> {
        if status.is_success() && headers.get("x-ratelimit-remaining")? == "0" {
            let wait = pause::header_seconds(headers, "x-ratelimit-reset-after")?;
            return Some(Pause { wait, was_taken: true, extent: None });
        }
        let pause = pause::of_answer(status, headers, body, "retry_after")?;
        let says = |name, value: &str| headers.get(name).is_some_and(|it| it == value);
        let is_global = says(GLOBAL, "true")
            || says(SCOPE, "global")
            || match Params::of_answer(body) {
                Some(answer) => answer.root().is_true_at("global") == Ok(true),
                // A page from Cloudflare, which has banned the address.
                None => !body.is_empty() && !headers.contains_key(VIA),
            };
        Some(Pause { extent: is_global.then_some(Extent::Bot), ..pause })
    }

    fn too_many_requests(&self, Remaining { wait, extent }: Remaining) -> Response<Bytes> {
        let is_global = extent == Extent::Bot;
        let error = json!({
            "message": "You are being rate limited.",
            "retry_after": wait.as_secs_f64(),
            "global": is_global,
        });
        let mut response = pause::answer(wait, &error);
        let mut add = |name: &'static str, value| {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        };
        // Without it, discord.py takes a 429 for a ban and does not retry.
        add("via", "1.1 outwarden");
        add(SCOPE, if is_global { "global" } else { "user" });
        if is_global {
            add(GLOBAL, "true");
        }
        response
    }
}

const GLOBAL: &str = "x-ratelimit-global";
const SCOPE: &str = "x-ratelimit-scope";
/// Requests with no bot's token share the global limit of their address.
const ANONYMOUS: &str = "anonymous";
/// They are outside a bot's global limit.
const INTERACTIONS: &str = "interactions";
