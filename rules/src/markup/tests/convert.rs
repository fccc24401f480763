use proptest::prelude::*;

use super::mend::{model_text, words};
use super::soup;
use crate::markup::Markup::{self, Slack, WhatsApp};
use crate::markup::Splice;
use crate::markup::convert::LANGUAGES;
use crate::markup::formatting::DUNDER_NAMES;

fn converted(markup: Markup, raw: &str) -> String {
    Splice::apply(raw, &markup.convert_markdown(raw))
}

#[test]
fn markdown_becomes_slacks_marks() {
    for (raw, expected) in [
        ("**Two** failed, __all told__, ~~three~~.", "*Two* failed, *all told*, ~three~."),
        ("__Note:__ **/start** or **yes**/**no**", "*Note:* */start* or *yes*/*no*"),
        ("***Both*** and **a *b* c** and *d **e** f*", "*_Both_* and *a _b_ c* and _d *e* f_"),
        ("It is __urgent__, so __go__.", "It is *urgent*, so *go*."),
        ("这是**重要**的事，**明天**", "这是\u{200b}*重要*\u{200b}的事，*明天*"),
        ("# Weekly report", "*Weekly report*"),
        ("*Slack's* and **Markdown's**", "*Slack's* and *Markdown's*"),
        ("# Plan\r\n### Step **one** ##\n## C#\ntext", "*Plan*\r\n*Step one*\n*C#*\ntext"),
        ("[the **log**](https://a.example/x_(y)?a&b)", "<https://a.example/x_(y)?a&b|the *log*>"),
        (
            "![Map](https://a.example/m) ![](https://a.example/n)",
            "<https://a.example/m|Map> https://a.example/n",
        ),
        ("[a > b](https://a.example)", "a > b (https://a.example)"),
        ("[mail](mailto:a@a.example) <@U1> **hi**", "<mailto:a@a.example|mail> <@U1> *hi*"),
        ("```Python\n# A **b**\n```\n**c**", "```\n# A **b**\n```\n*c*"),
        ("**Cut off:**\n```\n# A **b**", "*Cut off:*\n```\n# A **b**"),
    ] {
        assert_eq!(converted(Slack, raw), expected);
    }
}

#[test]
fn what_only_looks_like_markdown_stays() {
    for raw in [
        "*a* _b_ ~c~ <https://a.example/__X__|**d** e> `**e**` &amp; :a_b:",
        "#42 and #general\n#43 too\n# of jobs: 3\n# \na # B",
        "a ** b ** c, 2**3 + 4**2, (a+b)**2 + (c)**2, f(**kwargs, **more)",
        "**/*.py and src/**, a/**/b/**/c",
        "src/**,lib/** and **/a,**/b",
        "x[i](y), fns[0](a, b), [docs](README.md), [x](!channel)",
        "__init__, __FILE__, obj.__class__.__name__, src/__tests__/a",
        "***-**-1234, **** 4242, j**n d**e",
        "https://a.example/~~a~~/b",
        "```Error\nat line 3\n``` ```go\nhome```",
        "**a\nb**",
        "张**、李**已到",
        "__shop__ = 1, __shop__.py, '__shop__', a/__shop__",
        "# -- Helpers --",
        "# Install it\nnpm ci\n\n# Port\nPORT=80\n\n# One\n# Two\n\n# It ends here.\n\n# ----",
        "this.__Count__, __takeCount__, __Make__(), a.strip('**') or b.strip('**')",
    ] {
        assert_eq!(converted(Slack, raw), raw);
    }
}

#[test]
fn every_listed_language_leaves_its_fence() {
    for language in LANGUAGES.lines() {
        assert_eq!(converted(Slack, &format!("```{language}\nx\n```")), "```\nx\n```");
    }
}

#[test]
fn every_listed_dunder_name_stays() {
    for raw in DUNDER_NAMES.split_whitespace().map(|name| format!("See __{name}__ there")) {
        assert_eq!(converted(Slack, &raw), raw);
    }
}

proptest! {
    #[test]
    fn no_word_is_lost(raw in prop_oneof![model_text(), soup()]) {
        for markup in [Slack, WhatsApp] {
            let converted = converted(markup, &raw);
            prop_assert!(words(&raw).all(|word| converted.contains(word)), "{converted:?}");
        }
    }
}
