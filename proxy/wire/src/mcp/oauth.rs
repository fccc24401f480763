//! The documents and forms of MCP's OAuth: where they are found, and how their URLs are replaced.

use std::net::IpAddr;

use http::Uri;

pub const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";
pub const ISSUER_METADATA: [&str; 2] =
    ["/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"];

const METADATA_PARAMETER: &str = "resource_metadata=";

/// A `WWW-Authenticate` header, taken apart around the URL of the server's metadata.
pub struct Challenge<'a> {
    before: String,
    pub metadata: Option<&'a str>,
    after: &'a str,
}

impl<'a> Challenge<'a> {
    /// `None` unless it asks for a bearer token.
    pub fn parse(header: &'a str) -> Option<Self> {
        let Some((before, rest)) = header.split_once(METADATA_PARAMETER) else {
            let (scheme, parameters) = header.split_once(' ').unwrap_or((header, ""));
            let before = format!("{header}{} ", if parameters.is_empty() { "" } else { "," });
            let is_bearer = scheme.eq_ignore_ascii_case("bearer");
            return is_bearer.then_some(Self { before, metadata: None, after: "" });
        };
        let (url, after) = match rest.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => rest.split_at(rest.find([',', ' ']).unwrap_or(rest.len())),
        };
        Some(Self { before: before.to_owned(), metadata: Some(url), after })
    }

    pub fn naming(&self, metadata: &str) -> String {
        format!(r#"{}{METADATA_PARAMETER}"{metadata}"{}"#, self.before, self.after)
    }
}

/// Where a server's metadata may be, in the order that clients try (RFC 9728).
pub fn resource_metadata_urls(server: &Uri) -> Vec<String> {
    let (origin, path) = (origin(server), server.path().trim_end_matches('/'));
    let mut urls = [path, ""].map(|path| format!("{origin}{RESOURCE_METADATA}{path}")).to_vec();
    urls.dedup();
    urls
}

/// The same for an authorization server's (RFC 8414, and OpenID Connect).
pub fn issuer_metadata_urls(issuer: &Uri) -> Vec<String> {
    let (origin, path) = (origin(issuer), issuer.path().trim_end_matches('/'));
    let mut urls = ISSUER_METADATA.map(|known| format!("{origin}{known}{path}")).to_vec();
    urls.push(format!("{origin}{path}{}", ISSUER_METADATA[1]));
    urls.dedup();
    urls
}

pub fn origin(url: &Uri) -> String {
    let authority = url.authority().map_or("", |authority| authority.as_str());
    format!("{}://{authority}", url.scheme_str().unwrap_or_default())
}

/// Whether a client's `redirect_uri` stays on the machine of the browser.
pub fn is_local(redirect_uri: &str) -> bool {
    let url = redirect_uri.parse::<Uri>().unwrap_or_default();
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_loopback = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    is_loopback && !redirect_uri.contains(['@', '\\'])
}

/// A query or a form.
pub struct Form(Vec<(String, String)>);

impl Form {
    pub fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(own, _)| own == key).map(|(_, value)| value.as_str())
    }

    /// With no value, the key is removed.
    pub fn set(&mut self, key: &str, value: Option<&str>) {
        self.0.retain(|(own, _)| own != key);
        self.0.extend(value.map(|value| (key.to_owned(), value.to_owned())));
    }

    pub fn encode(&self) -> String {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish()
    }

    pub fn added_to(&self, url: &str) -> String {
        format!("{url}{}{}", if url.contains('?') { '&' } else { '?' }, self.encode())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_challenge_keeps_all_but_its_url() {
        for (header, metadata, expected) in [
            ("Bearer", None, r#"Bearer resource_metadata="N""#),
            (r#"bearer scope="a""#, None, r#"bearer scope="a", resource_metadata="N""#),
            (
                r#"Bearer resource_metadata="U", a=b"#,
                Some("U"),
                r#"Bearer resource_metadata="N", a=b"#,
            ),
            ("Bearer a=b, resource_metadata=U", Some("U"), r#"Bearer a=b, resource_metadata="N""#),
        ] {
            let challenge = Challenge::parse(header).unwrap();
            assert_eq!((challenge.metadata, &*challenge.naming("N")), (metadata, expected));
        }
        assert!(Challenge::parse(r#"Basic realm="a""#).is_none());
    }

    #[test]
    fn only_loopback_is_local() {
        assert!(is_local("http://localhost:3000/done") && is_local("http://[::1]:1/"));
        for url in ["http://localhost.example/", "http://a.example\\@localhost/", "/done"] {
            assert!(!is_local(url), "{url}");
        }
    }
}
