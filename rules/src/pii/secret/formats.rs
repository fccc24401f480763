//! The formats of well-known keys. Publishable keys, such as Stripe's `pk_`, are left out.

use std::ops::RangeInclusive;

use Alphabet::{Alphanumeric, Base64, Base64Url, Dotted, Hex, Path, UpperCase};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Alphabet {
    Hex,
    UpperCase,
    Alphanumeric,
    Base64,
    Base64Url,
    /// Parts in `Base64Url`, with dots between.
    Dotted,
    /// The secret end of a URL. What leads up to it is no part of the hit.
    Path,
}

impl Alphabet {
    /// How many of the first bytes are in the alphabet.
    pub(super) fn span(self, bytes: &[u8]) -> usize {
        bytes.iter().take_while(|&&c| self.contains(c)).count()
    }

    fn contains(self, c: u8) -> bool {
        match self {
            Hex => c.is_ascii_hexdigit(),
            UpperCase => c.is_ascii_uppercase() || c.is_ascii_digit(),
            _ if c.is_ascii_alphanumeric() => true,
            Alphanumeric => false,
            Base64 => matches!(c, b'+' | b'/'),
            Base64Url => matches!(c, b'-' | b'_'),
            Dotted => matches!(c, b'-' | b'_' | b'.'),
            Path => matches!(c, b'-' | b'_' | b'/'),
        }
    }
}

/// The start of `key` that only names its kind, such as `xoxb-`. Empty if that is not known.
pub fn key_prefix(key: &str) -> &str {
    let known = PREFIXED.iter().flat_map(|(prefixes, alphabet, lengths)| {
        prefixes.iter().filter(move |prefix| {
            // A password may begin with the same few letters by chance.
            key.strip_prefix(**prefix).is_some_and(|body| {
                prefix.ends_with(['-', '_', '.'])
                    || lengths.contains(&body.len()) && alphabet.span(body.as_bytes()) == body.len()
            })
        })
    });
    known.max_by_key(|prefix| prefix.len()).map_or("", |prefix| prefix)
}

/// A key format: its prefixes or names, then the alphabet and the length of its body.
pub(super) type Format = (&'static [&'static str], Alphabet, RangeInclusive<usize>);

const ANY: usize = usize::MAX;

/// Keys that start with a known prefix.
#[rustfmt::skip]
pub(super) const PREFIXED: &[Format] = &[
    (&["sk-"], Base64Url, 20..=ANY), // OpenAI, Anthropic, OpenRouter, DeepSeek and others
    (&["gsk_", "xai-", "pplx-"], Alphanumeric, 32..=ANY), // Groq, xAI, Perplexity
    (&["hf_", "r8_"], Alphanumeric, 30..=ANY), // Hugging Face, Replicate
    (&["nvapi-", "tvly-", "lsv2_", "pcsk_"], Base64Url, 32..=ANY), // NVIDIA, Tavily, LangSmith, Pinecone
    (&["AIza"], Base64Url, 35..=40), // Google
    (&["GOCSPX-"], Base64Url, 24..=ANY),
    (&["ya29."], Dotted, 30..=ANY),
    (&["AKIA", "ASIA"], UpperCase, 16..=16), // AWS
    (&["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], Alphanumeric, 30..=ANY), // GitHub
    (&["github_pat_"], Base64Url, 36..=ANY),
    (&["glpat-", "gldt-", "glrt-", "glptt-"], Dotted, 20..=ANY), // GitLab
    (&["xoxa-", "xoxb-", "xoxc-", "xoxe-", "xoxp-", "xoxr-", "xoxs-", "xapp-"], Base64Url, 20..=ANY), // Slack
    (&["hooks.slack.com/services/", "hooks.slack.com/workflows/", "hooks.slack.com/triggers/"], Path, 32..=ANY),
    (&["/api/webhooks/", "/api/v9/webhooks/", "/api/v10/webhooks/"], Path, 70..=ANY), // Discord
    (&["sk_live_", "sk_test_", "rk_live_", "rk_test_"], Alphanumeric, 16..=ANY), // Stripe
    (&["whsec_"], Base64, 24..=ANY),
    (&["SK"], Hex, 32..=32), // Twilio
    (&["SG."], Dotted, 60..=72), // SendGrid
    (&["EAA"], Alphanumeric, 60..=ANY), // Meta
    (&["npm_"], Alphanumeric, 36..=ANY),
    (&["pypi-"], Base64Url, 50..=ANY),
    (&["dckr_pat_"], Base64Url, 24..=ANY), // Docker
    (&["dop_v1_", "doo_v1_", "dor_v1_"], Hex, 64..=64), // DigitalOcean
    (&["shpat_", "shpca_", "shpss_", "dapi"], Hex, 32..=32), // Shopify, Databricks
    (&["lin_api_", "ntn_"], Alphanumeric, 40..=ANY), // Linear, Notion
    (&["sb_secret_", "tskey-", "hvs."], Base64Url, 24..=ANY), // Supabase, Tailscale, Vault
    (&["ATATT3"], Base64Url, 100..=ANY), // Atlassian
    (&["AGE-SECRET-KEY-1"], UpperCase, 58..=58),
];

/// Keys that look like any hash, and are recognised by the name before them (letters only).
pub(super) const NAMED: &[Format] = &[
    (&["secretaccesskey", "secretkey", "awssecret"], Base64, 40..=40),
    (&["authtoken", "twiliotoken", "appsecret", "signingsecret"], Hex, 32..=32),
];
