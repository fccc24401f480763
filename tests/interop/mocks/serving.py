"""Runs a mock on a thread of its own, so that tests stay synchronous."""

from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager

from aiohttp import web
from anyio.from_thread import start_blocking_portal

MAX_BODY = 16 * 1024 * 1024


@contextmanager
def in_background(server: AbstractAsyncContextManager[str]) -> Iterator[str]:
    """Keeps `server` open on its own event loop, and gives the URL that it yields."""
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(server) as url:
        yield url


@asynccontextmanager
async def listen(routes: list[web.RouteDef]) -> AsyncIterator[str]:
    """Serves `routes` on a free port, and gives the URL."""
    app = web.Application(client_max_size=MAX_BODY)
    app.add_routes(routes)
    runner = web.AppRunner(app, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
