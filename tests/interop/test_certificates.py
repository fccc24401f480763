"""Clients that trust ca.pem accept the certificates made for intercepted hosts."""

import json

import pytest

from harness.programs import run, run_client
from harness.ways import AGENT, by_interception
from mocks.telegram import BOT, Telegram

URL = f"https://api.telegram.org/bot{Telegram.token}/getMe"
ANSWER = {"ok": True, "result": BOT}


def curl(proxy, *options):
    # --disable must come first. It keeps ~/.curlrc out.
    return run(["curl", "--disable", "-sS", "--proxy", proxy.forward_url(AGENT), *options, URL])


@pytest.mark.parametrize("version", ["1.1", "2"])
def test_curl_accepts_the_leaf(version, proxy):
    summary = r"\n%{http_code} HTTP/%{http_version}"

    output = curl(proxy, "--cacert", str(proxy.ca), f"--http{version}", "--write-out", summary)

    body, status = output.splitlines()
    assert status == f"200 HTTP/{version}"
    assert json.loads(body) == ANSWER


@pytest.mark.parametrize("program", ["strict_tls_client.py", "tls.js"])
def test_runtime_accepts_the_leaf(program, proxy):
    (result,) = run_client(program, [{"url": URL}], by_interception(proxy, "telegram"))

    assert result["status"] == 200
    assert json.loads(result["body"]) == ANSWER


@pytest.mark.parametrize("program", ["strict_tls_client.py", "tls.js"])
def test_without_our_ca_the_leaf_is_rejected(program, proxy):
    """The control: these clients do check."""
    with pytest.raises(RuntimeError, match=r"CERTIFICATE_VERIFY_FAILED|UNABLE_TO_|SELF_SIGNED"):
        run_client(program, [{"url": URL}], {"HTTPS_PROXY": proxy.forward_url(AGENT)})
