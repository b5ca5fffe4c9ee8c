"""Starts the peers on loopback, and measures the CPU that a server spends on requests.

Needs Linux and: apt-get install nginx libnginx-mod-http-modsecurity modsecurity-crs
"""

import contextlib
import http.client
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

# Paranoia level 1. In the peer's favour it logs nothing and inspects no responses.
RULES = """
Include /etc/nginx/modsecurity.conf
SecRuleEngine On
SecAuditEngine Off
SecStatusEngine Off
SecResponseBodyAccess Off
Include /etc/modsecurity/crs/crs-setup.conf
SecAction "id:900200,phase:1,nolog,pass,\
setvar:'tx.allowed_methods=GET HEAD POST PUT PATCH DELETE OPTIONS'"
Include /usr/share/modsecurity-crs/rules/*.conf
SecRuleRemoveById 920420
"""
CONNECTIONS = 8
TLS_OFFSET = 10

Sender = Callable[[int, Sequence[bytes]], None]


@dataclass(frozen=True)
class Server:
    port: int
    pid: int

    def cpu_seconds(self) -> float:
        """User and system time so far, over all threads."""
        threads = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


@dataclass(frozen=True)
class Peers:
    origin: Server
    plain: Server
    modsecurity: Server


@contextlib.contextmanager
def peers(base_port: int, files: Path | None = None) -> Iterator[Peers]:
    """An origin that answers 200, and nginx before it without and with ModSecurity.

    The origin serves `files` under /files/. With its cert.pem and key.pem, each server also speaks
    TLS and HTTP/2, on a port that is higher by TLS_OFFSET.
    """
    forward = 'proxy_http_version 1.1; proxy_set_header Connection ""; proxy_pass http://site;'
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "rules").write_text(RULES)
        guard = f"modsecurity on; modsecurity_rules_file {folder}/rules;"
        static = f"location /files/ {{ alias {files}/; }}" if files else ""
        locations = [f'return 200 "ok"; {static}', forward, guard + forward]
        yield Peers(
            *(
                stack.enter_context(nginx(folder, base_port + offset, base_port, location, files))
                for offset, location in enumerate(locations)
            )
        )


def cpu_per_request(
    server: Server, requests: Sequence[bytes], sender: Sender | None = None
) -> float:
    """Sends each request once, by default over kept-alive connections. It is in seconds."""
    before = server.cpu_seconds()
    shares = [requests[start::CONNECTIONS] for start in range(CONNECTIONS)]
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(lambda share: (sender or send)(server.port, share), shares))
    return (server.cpu_seconds() - before) / len(requests)


def connect(port: int) -> socket.socket:
    connection = socket.create_connection(("127.0.0.1", port), timeout=60)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def send(
    port: int, requests: Sequence[bytes], dial: Callable[[int], socket.socket] = connect
) -> None:
    connection = dial(port)
    for request in requests:
        connection.sendall(request)
        response = http.client.HTTPResponse(connection, method=request.split(b" ")[0].decode())
        response.begin()
        response.read()
        if response.will_close:
            connection.close()
            connection = dial(port)
    connection.close()


@contextlib.contextmanager
def nginx(
    folder: Path, port: int, origin_port: int, location: str, keys: Path | None = None
) -> Iterator[Server]:
    if is_listening(port):
        raise SystemExit(f"port {port} is in use")
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    tls = f"""listen 127.0.0.1:{port + TLS_OFFSET} ssl http2; ssl_protocols TLSv1.3;
        ssl_certificate {keys}/cert.pem; ssl_certificate_key {keys}/key.pem;"""
    config = folder / f"{port}.conf"
    config.write_text(f"""
        load_module /usr/lib/nginx/modules/ngx_http_modsecurity_module.so;
        master_process off; daemon off; pid {folder}/{port}.pid; error_log stderr emerg;
        events {{}}
        http {{
            {" ".join(f"{kind}_temp_path {folder};" for kind in kinds)}
            access_log off; keepalive_requests 10000000; large_client_header_buffers 8 128k;
            client_max_body_size 0; client_body_buffer_size 16m;
            upstream site {{
                server 127.0.0.1:{origin_port}; keepalive 64; keepalive_requests 10000000;
            }}
            server {{
                listen 127.0.0.1:{port}; {tls if keys else ""}
                location / {{ {location} }}
            }}
        }}""")
    with subprocess.Popen(["nginx", "-e", "stderr", "-c", str(config)]) as process:
        try:
            while not is_listening(port):
                if process.poll() is not None:
                    raise SystemExit("nginx did not start")
                time.sleep(0.05)
            yield Server(port, process.pid)
        finally:
            process.terminate()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
