"""The engines that run an export, among them servers of the tests' own."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing
from getpass import getuser
from pathlib import Path

import duckdb
import psycopg
import pytest
from export_support import Database, MySql, Onnx, Spark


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


@pytest.fixture(scope="session")
def mysql_socket():
    pymysql = pytest.importorskip("pymysql")
    server = shutil.which("mysqld") or pytest.skip("MySQL's mysqld was not found.")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        socket = f"{folder}/socket"
        command = [server, "--no-defaults", f"--datadir={folder}/data", f"--user={getuser()}"]
        subprocess.run([*command, "--initialize-insecure"], check=True)
        command += [f"--socket={socket}", "--skip-networking", "--mysqlx=OFF", "--skip-log-bin"]
        with subprocess.Popen([*command, "--default-time-zone=+00:00"]) as process:
            try:
                while not Path(socket).exists():
                    assert process.poll() is None, "MySQL did not start."
                    time.sleep(0.1)
                with pymysql.connect(unix_socket=socket, user="root") as connection:
                    connection.cursor().execute("CREATE DATABASE tests")
                yield socket
            finally:
                process.kill()


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    builder = pytest.importorskip("pyspark.sql").SparkSession.builder
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        session = builder.master("local[1]").config(map=settings).getOrCreate()
    yield session
    session.stop()


def open_database(request):
    if request.param == "spark":
        yield Spark(request.getfixturevalue("spark"))
        return
    if request.param == "sqlite":
        connection = sqlite3.connect(":memory:")
    elif request.param == "duckdb":
        connection = duckdb.connect()
    elif request.param == "postgres":
        socket = request.getfixturevalue("postgres_socket")
        connection = psycopg.connect(host=socket, user="tester", dbname="postgres", autocommit=True)
    else:
        socket = request.getfixturevalue("mysql_socket")
        connect = pytest.importorskip("pymysql").connect
        connection = connect(unix_socket=socket, user="root", database="tests", charset="utf8mb4")
    with closing(connection):
        if request.param in ("duckdb", "postgres"):
            connection.execute("SET TimeZone = 'Asia/Seoul'")
        yield MySql(connection) if request.param == "mysql" else Database(request.param, connection)


DATABASES = ["sqlite", "duckdb", "postgres", "mysql", "spark"]


@pytest.fixture(params=DATABASES)
def database(request):
    yield from open_database(request)


@pytest.fixture(params=[*DATABASES, "onnx"])
def engine(request):
    if request.param == "onnx":
        yield Onnx()
    else:
        yield from open_database(request)
