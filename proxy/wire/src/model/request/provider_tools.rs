//! Tools that the provider runs itself. By the time that a response shows one, it has run.

use super::Request;
use super::known::{KNOWN, unversioned};
use super::object::{Object, is_empty_list, is_same_key, listed};
use crate::json::Raw;

const MAX_NAME_CHARS: usize = 64;

/// One place at which a request switches a tool on.
pub(super) struct Offer<'a> {
    pub(super) name: String,
    /// What to take out to switch it off. None where nothing would.
    pub(super) place: Option<Raw<'a>>,
}

impl<'a> Offer<'a> {
    fn new(name: &str, place: Option<Raw<'a>>) -> Self {
        Self { name: name.chars().take(MAX_NAME_CHARS).collect(), place }
    }

    fn of_kind(kind: &str, place: Raw<'a>) -> Self {
        Self::new(KNOWN.tool(kind).unwrap_or(unversioned(kind)), Some(place))
    }
}

pub(super) fn offered<'a>(request: &Request<'a>) -> Vec<Offer<'a>> {
    let mut offers: Vec<_> = request.tools().into_iter().flat_map(of_tool).collect();
    let body = &request.body;
    for (key, value) in body.members() {
        let name = KNOWN.setting(key).filter(|_| !is_off(value));
        offers.extend(name.map(|name| Offer::new(name, Some(value))));
    }
    offers.extend(body.all("plugins").flat_map(listed).flat_map(of_plugin));

    let models = body.all("model").chain(body.all("models")).flat_map(listed);
    let mut fixed: Vec<_> =
        models.filter_map(Raw::string).flat_map(|model| KNOWN.tools_of_model(&model)).collect();
    // One of Google's agents, in place of a model.
    if body.string("agent").is_some() && !body.has("model") {
        fixed.extend(["code_execution", "web_fetch", "web_search"]);
    }
    if request.acts_on_text() && !request.offers_tools() {
        fixed.push("python_interpreter");
    }
    offers.extend(fixed.into_iter().map(|name| Offer::new(name, None)));
    offers
}

fn of_tool(place: Raw<'_>) -> Vec<Offer<'_>> {
    let Some(tool) = Object::of(place) else {
        let kind = place.string().filter(|kind| !KNOWN.is_not_hosted(kind));
        return kind.iter().map(|kind| Offer::of_kind(kind, place)).collect();
    };
    let mut offers = Vec::new();
    let is_clients = tool.string("execution").as_deref() == Some("client");
    for kind in tool.all("type").filter_map(Raw::string).filter(|_| !is_clients) {
        let mut homes = tool.all("environment").filter_map(Object::of).map(|it| it.string("type"));
        if !(kind.is_empty() || KNOWN.is_not_hosted(&kind)) {
            offers.push(Offer::of_kind(&kind, place));
            offers.extend(within(&tool, place));
        } else if homes.any(|home| home.is_some_and(|home| home != "local")) {
            offers.push(Offer::new("code_execution", Some(place)));
        }
    }

    // For Gemini and Bedrock, each key is a tool.
    let is_keyed = !["type", "name", "function"].iter().any(|key| tool.has(key));
    for (key, value) in tool.members().filter(|(_, value)| !is_empty_list(*value)) {
        let settings = || Object::of(value).unwrap_or_default();
        if is_same_key(key, "system_tool") {
            let name = settings().string("name").unwrap_or_default();
            let name = if name.contains("code") { "code_execution" } else { "web_search" };
            offers.push(Offer::new(name, Some(value)));
        } else if (is_keyed && !KNOWN.is_not_hosted(key)) || KNOWN.tool(key).is_some() {
            offers.push(Offer::of_kind(key, value));
            offers.extend(within(&settings(), value));
        }
    }
    offers
}

/// One tool may stand for others, as Vertex's `retrieval` does for a search or for any API.
fn within<'a>(tool: &Object<'a>, place: Raw<'a>) -> Vec<Offer<'a>> {
    let kinds = tool.all("retrieval_types").flat_map(listed).filter_map(Raw::string);
    let kinds = kinds.chain(tool.members().map(|(key, _)| key.to_owned()));
    kinds.filter_map(|kind| Some(Offer::new(KNOWN.tool(&kind)?, Some(place)))).collect()
}

fn of_plugin(place: Raw<'_>) -> Vec<Offer<'_>> {
    let plugin = Object::of(place).filter(|_| !is_off(place)).unwrap_or_default();
    let ids = plugin.all("id").filter_map(Raw::string);
    let hosted = ids.filter(|id| !KNOWN.not_hosted_plugins.contains(id));
    hosted.map(|id| Offer::of_kind(if id == "web" { "web_search" } else { &id }, place)).collect()
}

fn is_off(setting: Raw<'_>) -> bool {
    let says = |object: &Object<'_>, key, off| {
        object.has(key) && object.all(key).all(|value| value.0 == off)
    };
    setting.0 == "false"
        || is_empty_list(setting)
        || Object::of(setting)
            .is_some_and(|it| says(&it, "enabled", "false") || says(&it, "mode", r#""off""#))
}
