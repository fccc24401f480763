"""A TCP relay that plays a distant network: it delays bytes, and can drop a connection's."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field


@dataclass
class Link:
    is_blackholed: bool = False
    dropped_from_client: int = 0


@dataclass
class Network:
    port: int
    links: dict[int, Link] = field(default_factory=dict)
    """By the port that the server sees each come from."""


@asynccontextmanager
async def network_to(server_port: int, round_trip: float) -> AsyncIterator[Network]:
    loop = asyncio.get_running_loop()

    async def relay(client: socket.socket) -> None:
        with client, socket.socket() as server:
            for end in client, server:
                end.setblocking(False)
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            await loop.sock_connect(server, ("127.0.0.1", server_port))
            link = network.links[server.getsockname()[1]] = Link()
            await asyncio.gather(
                carry(client, server, link, round_trip / 2, is_from_client=True),
                carry(server, client, link, round_trip / 2, is_from_client=False),
            )

    async def accept() -> None:
        async with asyncio.TaskGroup() as relays:
            while True:
                client, _ = await loop.sock_accept(listener)
                relays.create_task(relay(client))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        network = Network(listener.getsockname()[1])
        accepting = asyncio.create_task(accept())
        try:
            yield network
        finally:
            accepting.cancel()
            with suppress(asyncio.CancelledError):
                await accepting


async def carry(
    source: socket.socket, sink: socket.socket, link: Link, delay: float, *, is_from_client: bool
) -> None:
    """One direction. Plain sockets, since a stream that fails to write also stops reading."""
    loop = asyncio.get_running_loop()
    under_way: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(maxsize=1024)

    async def read() -> None:
        with suppress(ConnectionError):
            while data := await loop.sock_recv(source, 65536):
                await under_way.put((loop.time() + delay, data))
        await under_way.put((loop.time() + delay, b""))

    async def write() -> None:
        while True:
            due, data = await under_way.get()
            await asyncio.sleep(due - loop.time())
            with suppress(OSError):
                if link.is_blackholed:
                    link.dropped_from_client += len(data) if is_from_client else 0
                elif data:
                    await loop.sock_sendall(sink, data)
                else:
                    sink.shutdown(socket.SHUT_WR)
            if not data:
                return

    await asyncio.gather(read(), write())
