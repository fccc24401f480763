"""On a system that forbids containment, as Docker's default profile does."""

import pytest


@pytest.fixture(autouse=True)
def forbidden(host):
    host.variables["WRAPPER"] = "probe without unshare"


def test_a_sandboxed_agent_is_refused_with_the_remedy(host):
    result = host.run("boxed", "echo started")
    assert (result.returncode, result.stdout) == (1, "")
    assert "does not let Outwarden make namespaces" in result.stderr
    assert "contain = false" in result.stderr


def test_any_other_starts_with_its_variables_and_the_operator_is_told(host):
    result = host.run("dev", 'echo "$HTTPS_PROXY"')
    assert (result.returncode, result.stdout) == (0, "http://dev:x@127.0.0.1:8877\n")
    assert "NOT contained" in result.stderr
    assert "does not let Outwarden make namespaces" in result.stderr
