"""A copy that is dropped quietly looks like any other success to an SDK."""

import pytest

from harness.sdks import SDKS, each
from harness.ways import by_base_url

# Long, since a short text locks only briefly in a chat whose inbound messages are not seen.
REPORT = "The nightly build is green, and the release notes are ready for your review. " * 4


@pytest.fixture
def rules():
    return 'duplicate.answer = "quiet"'


@each(SDKS)
def test_a_copy_gets_a_plain_success_and_is_not_delivered(sdk, proxy, channels):
    mock = channels[sdk.channel.upstream]

    first, copy = sdk.send([{"text": REPORT}] * 2, by_base_url(proxy, mock.upstream))

    assert [first] == [{"id": delivery.id} for delivery in mock.deliveries]
    assert copy.keys() == {"id"}
    assert copy["id"] not in (first["id"], "", "None", "undefined")
