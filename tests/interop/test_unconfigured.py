"""Clients that ignore the proxy variables are held to the rules all the same."""

import pytest

from runtimes.unconfigured import COMMANDS, attempt

CLEAN = "The build is green."
CARD = "Pay with 4111 1111 1111 1111 please"

pytestmark = [
    pytest.mark.usefixtures("namespaces"),
    pytest.mark.parametrize("sandboxed", [False, True], ids=["ordinary", "sandboxed"]),
    pytest.mark.parametrize("client", COMMANDS),
]


def test_it_delivers_a_clean_message_and_is_refused_a_card_number(client, sandboxed, tmp_path):
    clean, card = attempt(client, [CLEAN, CARD], tmp_path, sandboxed=sandboxed, contained=True)

    assert clean.containment == ("contained and sandboxed" if sandboxed else "contained")
    assert clean.delivered == [CLEAN]
    assert card.delivered == []
    assert "Proxy refused (pii.credit_card)" in card.output
    assert (clean.direct_connections, card.direct_connections) == (0, 0)


def test_it_goes_round_the_proxy_if_not_contained(client, sandboxed, tmp_path):
    """This also shows that the client ignores the variables, which `run` still sets."""
    [card] = attempt(client, [CARD], tmp_path, sandboxed=sandboxed, contained=False)

    assert card.containment.startswith("NOT contained")
    assert card.direct_connections > 0
    assert card.output == ""
