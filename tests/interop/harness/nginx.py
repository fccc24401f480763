"""Real nginx, on HTTP/2 with TLS, in front of a mock."""

import signal
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

DEADLINE_SECONDS = 30
KEEPALIVE_REQUESTS = 300

# The mock learns from these headers how each request reached nginx.
CONFIGURATION = """
daemon off;
pid nginx.pid;
error_log error.log notice;
events {{ worker_connections 2048; }}
http {{
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    upstream mock {{
        server {mock};
        keepalive 128;
    }}
    server {{
        listen 127.0.0.1:{port} ssl http2;
        ssl_certificate certificate.pem;
        ssl_certificate_key key.pem;
        keepalive_requests {keepalive_requests};
        location / {{
            proxy_pass http://mock;
            proxy_http_version 1.1;
            proxy_next_upstream off;
            proxy_read_timeout 1h;
            proxy_set_header Connection "";
            proxy_set_header Nginx-Protocol $server_protocol;
            proxy_set_header Nginx-Worker $pid;
            proxy_set_header Nginx-Peer-Port $remote_port;
            proxy_set_header Nginx-Requests $connection_requests;
        }}
    }}
}}
"""


@dataclass(frozen=True)
class Nginx:
    port: int
    certificate: Path
    log: Path
    master: subprocess.Popen[bytes]

    def reload(self) -> None:
        """Returns once the old worker has begun to shut down."""
        line = "gracefully shutting down"
        before = self.log.read_text().count(line)
        self.master.send_signal(signal.SIGHUP)
        self.wait_for(line, before + 1)

    def wait_for(self, line: str, count: int) -> None:
        deadline = time.monotonic() + DEADLINE_SECONDS
        while self.log.read_text().count(line) < count:
            if self.master.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"nginx never logged {line!r}:\n{self.log.read_text()}")
            time.sleep(0.01)


@contextmanager
def nginx_in_front_of(mock: str, folder: Path) -> Iterator[Nginx]:
    """`mock` is a host and a port."""
    folder.mkdir()
    write_certificate(folder)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = CONFIGURATION.format(mock=mock, port=port, keepalive_requests=KEEPALIVE_REQUESTS)
    (folder / "nginx.conf").write_text(settings)
    (folder / "error.log").touch()

    with subprocess.Popen(["nginx", "-p", f"{folder}/", "-c", "nginx.conf"]) as master:
        try:
            nginx = Nginx(port, folder / "certificate.pem", folder / "error.log", master)
            nginx.wait_for("start worker processes", 1)
            yield nginx
        finally:
            # Unlike a kill, this ends the workers too.
            master.terminate()


def write_certificate(folder: Path) -> None:
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=nginx")
    address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    day = timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    (folder / "certificate.pem").write_bytes(certificate.public_bytes(pem))
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
