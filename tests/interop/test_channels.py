"""Unmodified chat SDKs deliver once, read our refusals, and carry on."""

import random

import pytest

from harness.sdks import SDKS, each
from harness.ways import AGENT, WAYS

GREETING = "Déjà vu: the build is green & 100% done 🎉"
CARD = "Pay with 4111 1111 1111 1111 please"
FAREWELL = "That is all for today."


def prose(length):
    return ("All work and no play. " * length)[: length - 1] + "!"


def assert_refused(result, sdk, rule):
    if sdk.channel.upstream == "slack":
        reason = f"proxy_refused_{rule.replace('.', '_')}: "
    else:
        reason = f"Proxy refused ({rule}): "
    assert reason in result.get("error", ""), result
    assert "4111" not in result["error"]


@pytest.fixture
def document(tmp_path):
    """A file that spans several reads and is no valid text."""
    path = tmp_path / "report.pdf"
    path.write_bytes(random.Random(0).randbytes(300_000))
    return path


@pytest.mark.parametrize("way", WAYS)
@each(SDKS)
def test_delivers_once_and_reads_each_refusal(sdk, way, proxy, channels):
    mock = channels[sdk.channel.upstream]
    longest, oversize = prose(mock.text_limit), prose(mock.text_limit + 1)
    texts = [GREETING, GREETING, oversize, CARD, longest, FAREWELL]

    first, copy, too_long, card, *later = sdk.send(
        [{"text": text} for text in texts], way(proxy, mock.upstream)
    )

    assert_refused(copy, sdk, "duplicate")
    assert_refused(too_long, sdk, "length")
    assert_refused(card, sdk, "pii.credit_card")
    assert [delivery.text for delivery in mock.deliveries] == [GREETING, longest, FAREWELL]
    assert [first, *later] == [{"id": delivery.id} for delivery in mock.deliveries]
    # An SDK that retried would have been refused again.
    assert proxy.blocks() == {
        (AGENT, mock.upstream, "duplicate"): 1,
        (AGENT, mock.upstream, "length"): 1,
        (AGENT, mock.upstream, "pii.credit_card"): 1,
    }


@pytest.mark.parametrize("way", WAYS)
@each(sdk for sdk in SDKS if sdk.uploads)
def test_upload_has_its_caption_checked_and_arrives_whole(sdk, way, proxy, channels, document):
    mock = channels[sdk.channel.upstream]
    uploads = [{"text": caption, "file": str(document)} for caption in (CARD, GREETING)]

    card, sent = sdk.send(uploads, way(proxy, mock.upstream))

    assert_refused(card, sdk, "pii.credit_card")
    assert [delivery.text for delivery in mock.deliveries] == [GREETING]
    assert mock.deliveries[0].file == document.read_bytes()
    assert sent == {"id": mock.deliveries[0].id}
    assert proxy.blocks() == {(AGENT, mock.upstream, "pii.credit_card"): 1}


@pytest.mark.parametrize("status", [502, 504])
@each(sdk for sdk in SDKS if sdk.channel.upstream == "discord")
def test_an_sdks_own_retry_on_discord_gets_the_first_message(sdk, status, proxy, channels):
    mock = channels["discord"]
    mock.failures = [status]

    results = sdk.send([{"text": GREETING}], WAYS[0](proxy, mock.upstream))

    assert not mock.failures
    assert results == [{"id": delivery.id} for delivery in mock.deliveries]


@each(SDKS)
def test_without_the_proxy_everything_arrives(sdk, channels, document):
    """The control: neither the SDK nor the mock stops what the proxy is credited with."""
    mock = channels[sdk.channel.upstream]
    messages = [{"text": text} for text in (GREETING, GREETING, prose(mock.text_limit + 1), CARD)]
    if sdk.uploads:
        messages.append({"text": CARD, "file": str(document)})

    results = sdk.send(messages, {"BASE_URL": mock.url})

    assert [delivery.text for delivery in mock.deliveries] == [m["text"] for m in messages]
    assert mock.deliveries[-1].file == (document.read_bytes() if sdk.uploads else None)
    assert results == [{"id": delivery.id} for delivery in mock.deliveries]
