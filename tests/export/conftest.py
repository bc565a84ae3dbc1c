"""The engines that run an export, among them a PostgreSQL server of the tests' own."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb
import psycopg
import pytest
from export_support import Database, Onnx


def postgres_programs():
    on_path = shutil.which("initdb")
    found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if found:
        return found[-1].resolve().parent
    if os.environ.get("CI"):
        pytest.fail("CI must test PostgreSQL, and its initdb was not found.")
    pytest.skip("PostgreSQL's initdb was not found.")


@pytest.fixture(scope="session")
def postgres_socket():
    programs = postgres_programs()
    # The server refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None
    # Under /tmp the socket's path is short enough, and the server's user can reach it.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:

        def run(program, *arguments):
            command = [programs / program, "-D", Path(folder, "data"), *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True)

        if user:
            shutil.chown(folder, user)
        run("initdb", "--no-sync", "--auth=trust", "-U", "tester", "-E", "UTF8", "--locale=C")
        settings = f"-k {folder} -c listen_addresses='' -c fsync=off"
        run("pg_ctl", "start", "--wait", "--log", Path(folder, "log"), "-o", settings)
        try:
            yield folder
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")


def open_database(request):
    if request.param == "sqlite":
        connection = sqlite3.connect(":memory:")
    elif request.param == "duckdb":
        connection = duckdb.connect()
    else:
        socket = request.getfixturevalue("postgres_socket")
        connection = psycopg.connect(host=socket, user="tester", dbname="postgres")
    with closing(connection):
        if request.param != "sqlite":
            connection.execute("SET TimeZone = 'Asia/Seoul'")
        yield Database(request.param, connection)


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def database(request):
    yield from open_database(request)


@pytest.fixture(params=["sqlite", "duckdb", "postgres", "onnx"])
def engine(request):
    if request.param == "onnx":
        yield Onnx()
    else:
        yield from open_database(request)
