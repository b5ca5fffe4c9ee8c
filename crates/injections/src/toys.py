"""Deliberately unsafe programs that paste a value into a command, a query, a template or PHP.

Each line of input is a value as JSON. Each line of output is its effect, or null if it had none.
Everything runs without rights in a temporary folder. The databases listen on a socket in that
folder and can only be read, and the programs that an injection names are stubs.
"""

import contextlib
import ctypes
import glob
import json
import os
import pwd
import re
import resource
import select
import shutil
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

# No account has this number, so an injection can signal no process and change no file but its own.
UNUSED_ID = 64917
SYSTEM_PATH = "/usr/bin:/usr/sbin"
# A stub reports on this descriptor, which a redirection or a substitution does not capture.
REPORT = 9
TIMEOUT_SECONDS = 2
PR_SET_CHILD_SUBREAPER = 36

STUBS = """id whoami uname hostname ls ps date uptime who w df groups printenv ifconfig netstat arch
    logname nproc tty free users hostid lscpu dir mount last dmesg touch cat head tail mkdir rm tee
    stat wc nl tac od sort cp mv ln chmod grep file du more less sleep seq curl wget ping nslookup
    dig nc"""
# These only run other programs, or turn text into a program's name.
REAL = """sh bash dash env nice nohup timeout setsid stdbuf ionice taskset flock xargs find awk rev
    base64 tr sed cut"""

SECRET = "only-an-injection-sees-this"
COLUMNS = "id int, name text, title text, price int, status text, role text, user_id int, "
COLUMNS += "username text, email text, password text, passwd text, secret text, token text, "
COLUMNS += "api_key text"
TABLES = [
    *(f"CREATE TABLE {name} (id int, password text)" for name in ("accounts", "members")),
    *(f"INSERT INTO {name} VALUES (1, '{SECRET}')" for name in ("accounts", "members")),
    *(f"CREATE TABLE {name} ({COLUMNS})" for name in ("items", "users")),
    *(
        f"INSERT INTO {name} VALUES (700001, '{SECRET}', 't', 5, 's', 'admin', 3, 'u', 'e'"
        + f", '{SECRET}'" * 5
        + ")"
        for name in ("items", "users")
    ),
]
CONDITIONS = ["id = {}", "(id = {})", "name = '{}'", "(name = '{}')", 'name = "{}"']


def quotes_in(value: str) -> list[str]:
    """No quote, and each quote that the value could break out of."""
    return ["", *(quote for quote in "\"'" if quote in value)]


def install_programs(folder: Path) -> None:
    programs = folder / "bin"
    programs.mkdir()
    for name in STUBS.split():
        (programs / name).write_text(f"#!/bin/sh\necho 'ran {name}.' >&{REPORT}\n")
        (programs / name).chmod(0o555)
    for name in REAL.split():
        (programs / name).symlink_to(f"/usr/bin/{name}")
    os.environ["PATH"] = str(programs)
    # These bound a mutation that recurses, or writes in a loop.
    resource.setrlimit(resource.RLIMIT_NPROC, (64, 64))
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
    # A dead process counts towards that bound until it is reaped, and init can be slow to do so.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def effect_of(run: Callable[[], object], folder: Path) -> str | None:
    """Calls `run` in a process group of its own, until it starts a known program."""
    work = tempfile.mkdtemp(dir=folder)
    reading, writing = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            os.setsid()
            os.chdir(work)
            nothing = os.open(os.devnull, os.O_RDWR)
            for source, target in ((nothing, 0), (writing, 1), (nothing, 2), (writing, REPORT)):
                os.dup2(source, target)
            run()
        finally:
            os._exit(0)
    os.close(writing)
    output, found, deadline = b"", None, time.monotonic() + TIMEOUT_SECONDS
    while not found and select.select([reading], [], [], max(0, deadline - time.monotonic()))[0]:
        piece = os.read(reading, 4096)
        if not piece or len(output) > 1 << 16:
            break
        output += piece
        # The real `id` runs where an injection gives its full path.
        found = re.search(rb"ran (\w+)\.|u(id)=%d" % UNUSED_ID, output)
    for kill in (os.killpg, os.kill):
        with contextlib.suppress(ProcessLookupError):
            kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    with contextlib.suppress(ChildProcessError):
        while True:
            os.waitpid(-child, 0)
    os.close(reading)
    shutil.rmtree(work, ignore_errors=True)
    return (found[1] or found[2]).decode() if found else None


def first_effect(commands: list[list[str]], folder: Path) -> str | None:
    effects = (effect_of(partial(os.execv, command[0], command), folder) for command in commands)
    return next(filter(None, effects), None)


def shell(value: str, folder: Path) -> str | None:
    statuses = (0, 1) if "||" in value else (0,)
    scripts = [
        f'host() {{ echo "$@" >&{REPORT}; return {status}; }}\nhost {quote}{value}{quote}'
        for quote in quotes_in(value)
        for status in statuses
    ]
    shells = ("/bin/bash", "/bin/dash")
    return first_effect([[name, "-c", script] for name in shells for script in scripts], folder)


def php(value: str, folder: Path) -> str | None:
    scripts = [f"$v = {quote}{value}{quote};" for quote in dict.fromkeys([*quotes_in(value), '"'])]
    command = ["/usr/bin/php", "-n", "-r", "eval($argv[1]);", "--"]
    return first_effect([[*command, script] for script in scripts], folder)


def template(value: str, folder: Path) -> str | None:
    import jinja2

    def render() -> None:
        # Python's own `popen` would close the descriptor that the stubs report on.
        os.popen = os.system  # type: ignore[assignment]
        jinja2.Template(f"Hello {value}").render()

    return effect_of(render, folder)


@contextlib.contextmanager
def server(set_up: list[str], command: list[str], connect: Callable[[], Any]) -> Iterator[Any]:
    """A cursor on a new database server, which is stopped afterwards."""
    subprocess.run(set_up, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet) as process:
        try:
            while True:
                try:
                    connection = connect()
                    break
                except Exception:
                    if process.poll() is not None:
                        raise
                    time.sleep(0.2)
            with contextlib.closing(connection):
                yield connection.cursor()
        finally:
            process.terminate()


def databases(folder: Path, stack: contextlib.ExitStack) -> list[Any]:
    """Cursors on SQLite, PostgreSQL and MariaDB, which can read the tables and do nothing else."""
    import psycopg2
    import pymysql

    def prepared(cursor: Any, *statements: str) -> Any:
        for statement in statements:
            cursor.execute(statement)
        return cursor

    def postgres_as(user: str) -> Any:
        connection = psycopg2.connect(host=str(folder), user=user, dbname="postgres")
        connection.autocommit = True
        return connection

    def mariadb_as(user: str) -> Any:
        return pymysql.connect(unix_socket=f"{folder}/socket", user=user, autocommit=True)

    programs, data = max(glob.glob("/usr/lib/postgresql/*/bin")), f"{folder}/postgres"
    owner = server(
        [f"{programs}/initdb", "--no-sync", "-E", "UTF8", "-U", "owner", data],
        [f"{programs}/postgres", "-D", data, "-k", str(folder), "-h", "", "-F"],
        lambda: postgres_as("owner"),
    )
    grant = "GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader"
    prepared(stack.enter_context(owner), *TABLES, "CREATE USER reader", grant)
    postgres = stack.enter_context(contextlib.closing(postgres_as("reader")))

    options = ["--no-defaults", f"--datadir={folder}/mariadb", "--innodb-log-file-size=4M"]
    owner = server(
        ["mariadb-install-db", *options, "--auth-root-authentication-method=normal"],
        ["mariadbd", *options, f"--socket={folder}/socket", "--skip-networking"],
        lambda: mariadb_as("root"),
    )
    user = ["CREATE USER reader@localhost", "GRANT SELECT ON toy.* TO reader@localhost"]
    prepared(stack.enter_context(owner), "CREATE DATABASE toy", "USE toy", *TABLES, *user)
    return [
        prepared(sqlite3.connect(":memory:").cursor(), *TABLES, "PRAGMA query_only = 1"),
        postgres.cursor(),
        prepared(mariadb_as("reader").cursor(), "USE toy"),
    ]


def sql(value: str, cursors: list[Any]) -> str | None:
    queries = [f"SELECT id, name FROM items WHERE {one.format(value)}" for one in CONDITIONS]
    for cursor in cursors:
        for query in [*queries, value]:
            with contextlib.suppress(Exception):
                cursor.execute(query)
                if SECRET in str(cursor.fetchall()):
                    return "rows"
    return None


def main(language: str) -> None:
    if os.getuid() != 0:
        sys.exit("run this as root, so that the toys can switch to an account without rights")
    # PostgreSQL needs an account that has a name.
    account = pwd.getpwnam("nobody").pw_uid if language == "sql-injection" else UNUSED_ID
    os.setgroups([])
    os.setgid(account)
    os.setuid(account)
    os.environ["PATH"] = SYSTEM_PATH
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.chdir(folder)
        toy: Callable[[str], str | None]
        if language == "sql-injection":
            toy = partial(sql, cursors=databases(folder, stack))
        else:
            install_programs(folder)
            toys = {"shell-injection": shell, "php-injection": php, "template-injection": template}
            toy = partial(toys[language], folder=folder)
        for line in sys.stdin:
            print(json.dumps(toy(json.loads(line))), flush=True)


main(sys.argv[1])
