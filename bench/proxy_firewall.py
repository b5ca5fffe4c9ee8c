"""Runs Bartizan for a benchmark, with metrics on and 50 sites configured.

It is the release build, unless the environment variable BARTIZAN names another binary.
"""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from modsecurity import Server, is_listening

BINARY = os.environ.get("BARTIZAN", Path(__file__).parents[1] / "target/release/bartizan")
SITES = 50


@dataclass(frozen=True)
class Firewall(Server):
    ready_seconds: float
    log: Path

    def cpu_seconds(self) -> float:
        """From the process's own clock, which also counts helper threads that have ended."""
        return time.clock_gettime((~self.pid << 3) | 2)

    def megabytes(self, kind: str = "VmRSS") -> float:
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(kind)) / 1024


def configuration(origin_port: int) -> str:
    top = f'upstream = "http://127.0.0.1:{origin_port}"\n'
    return top + "".join(
        f"""
        [[site]]
        hosts = ["site{number}.example", "*.site{number}.example"]
        presets = "{["wordpress", "grafana", "django-admin"][number % 3]}"
        exclude = [{{ route = "/snippets/{{id}}", field = "body:code" }}]
        deny = [{{ route = "/xmlrpc.php" }}]
        rate_limit = [{{ method = "POST", route = "/login", requests = 10, per = "1m" }}]
        """
        for number in range(SITES)
    )


@contextlib.contextmanager
def firewall(port: int, origin_port: int, *flags: str, settings: str = "") -> Iterator[Firewall]:
    if is_listening(port):
        raise SystemExit(f"port {port} is in use")
    with tempfile.TemporaryDirectory() as name:
        config, log = Path(name, "bartizan.toml"), Path(name, "log")
        config.write_text(settings or configuration(origin_port))
        command = [str(BINARY), "serve", f"--config={config}", f"--data-dir={name}"]
        command += [f"--listen={port}", "--admin=0", *flags]
        started = time.perf_counter()
        with (
            log.open("w") as stderr,
            subprocess.Popen(command, stderr=stderr) as process,
        ):
            try:
                while "listening on" not in log.read_text():
                    if process.poll() is not None:
                        raise SystemExit(log.read_text())
                    time.sleep(0.002)
                yield Firewall(port, process.pid, time.perf_counter() - started, log)
            finally:
                process.terminate()
