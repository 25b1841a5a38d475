"""Outside programs, as processes of the tests' own."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import psycopg
import pytest

from tests.servers import free_port, wait_until_ready

ROOT = Path(__file__).parents[2]


def find_program(name):
    folders = [os.environ["PATH"], "/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    if not (found := shutil.which(name, path=os.pathsep.join(folders))):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found


@contextmanager
def running_nginx(folder, port, replica_urls):
    """The file as it is, but for its addresses and its scratch folder."""
    text = (ROOT / "deploy" / "nginx.conf").read_text().replace("/tmp/", f"{folder}/")
    text = text.replace("listen 8080", f"listen 127.0.0.1:{port}")
    for number, url in enumerate(replica_urls, 1):
        text = text.replace(f"replica{number}:8000", url.removeprefix("http://"))
    # Root's nginx would hand its workers to a user who cannot enter the folder.
    (folder / "nginx.conf").write_text(("user root;\n" if os.geteuid() == 0 else "") + text)
    command = [find_program("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"]
    with (folder / "nginx.log").open("ab") as log, subprocess.Popen(command, stdout=log, stderr=log) as nginx:
        try:
            wait_until_ready(f"http://127.0.0.1:{port}", nginx)
            yield
        finally:
            nginx.terminate()


class Cluster:
    """A PostgreSQL server on loopback, which a test may stop and start."""

    PASSWORD = "a-password-for-tests"

    def __init__(self):
        self._programs = Path(find_program("initdb")).resolve().parent
        self._folder, self.port = Path(tempfile.mkdtemp(prefix="impact-postgres-")), free_port()
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        if self._user:
            shutil.chown(self._folder, self._user)
        (self._folder / "password").write_text(self.PASSWORD)
        (self._folder / "password").chmod(0o644)
        options = "-D data -U impact --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync"
        self._run("initdb", *options.split())
        self.log = self._folder / "log"
        self.start()

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c timezone=Asia/Kolkata -c fsync=off"
        self._run("pg_ctl", "-D", "data", "-l", self.log, "-o", options, "start")

    def stop(self, mode="fast"):
        self._run("pg_ctl", "-D", "data", "-m", mode, "stop")

    def remove(self):
        if (self._folder / "data" / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self._folder)

    def new_database(self):
        name, server = f"test_{uuid4().hex}", f"postgresql://impact:{self.PASSWORD}@127.0.0.1:{self.port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)
