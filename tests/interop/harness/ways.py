"""The ways into the proxy, each as the environment that sends a client along it."""

from collections.abc import Callable

from harness.proxy import Proxy

AGENT = "scout"

Way = Callable[[Proxy, str], dict[str, str]]


def by_interception(proxy: Proxy, _upstream: str) -> dict[str, str]:
    return {
        "HTTPS_PROXY": proxy.forward_url(AGENT),
        "NODE_EXTRA_CA_CERTS": str(proxy.ca),
        "REQUESTS_CA_BUNDLE": str(proxy.ca),
        "SSL_CERT_FILE": str(proxy.ca),
    }


def by_base_url(proxy: Proxy, upstream: str) -> dict[str, str]:
    return {"BASE_URL": proxy.base_url(AGENT, upstream)}


WAYS: list[Way] = [by_interception, by_base_url]
