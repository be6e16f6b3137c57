"""Real servers on loopback, for the node's tests and benchmarks."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx

from pacs_node.loopback import HOST, free_port, wait_for_port
from tests.helpers import system_tool, wait_for

NO_NAGLE = os.environ | {"TCP_NODELAY": "1"}
"""Read by dcmtk's programs, and by Orthanc, which is built on dcmtk."""
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@contextmanager
def server(command, port, stop=signal.SIGTERM, **options):
    with subprocess.Popen(list(map(str, command)), env=NO_NAGLE, **QUIET, **options) as process:
        try:
            assert wait_for_port(port, process), f"{command[0]} did not start"
            yield process
        finally:
            process.send_signal(stop)


def storescu_command(port, paths, *options, calling="SCANNER", called="FETALSVR"):
    return [system_tool("storescu"), "-aet", calling, "-aec", called, *options, HOST, str(port), *map(str, paths)]


def storescu(port, paths, *options, **titles):
    """Whether every file was acknowledged."""
    return subprocess.run(storescu_command(port, paths, *options, **titles), env=NO_NAGLE, **QUIET).returncode == 0


def storescp(folder, port, *options):
    """Names each file by its instance UID."""
    folder.mkdir(exist_ok=True)
    return server([system_tool("storescp"), "-aet", "PACS", "-od", folder, "-fe", ".dcm", *options, port], port)


@contextmanager
def orthanc(folder, dicom_port, **more):
    """Yields a client of its REST interface."""
    http_port = free_port()
    settings = {
        "StorageDirectory": str(folder),
        "IndexDirectory": str(folder),
        "DicomAet": "PACS",
        "DicomPort": dicom_port,
        "HttpPort": http_port,
        "RemoteAccessAllowed": False,
        "SyncStorageArea": False,
    }
    folder.mkdir(exist_ok=True)
    (folder / "orthanc.json").write_text(json.dumps(settings | more))
    with (
        server([system_tool("Orthanc"), f"--logfile={folder / 'log'}", folder / "orthanc.json"], http_port),
        httpx.Client(base_url=f"http://{HOST}:{http_port}", trust_env=False, timeout=60) as client,
    ):
        yield client


def dicomweb_plugin():
    plugin = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")
    return str(plugin) if plugin.exists() else system_tool("orthanc-dicomweb")  # skips, or fails in CI


def redis(port, folder):
    """It keeps nothing, so a restart loses every message."""
    return server([system_tool("redis-server"), "--bind", HOST, "--port", port, "--save", "", "--dir", folder], port)


class Postgres:
    def __init__(self, folder, port, user):
        self._folder, self._port, self._as = folder, port, {"user": user, "cwd": folder}
        self.url = f"postgresql://node@{HOST}:{port}/postgres"
        command = [self._tool("initdb"), "--auth=trust", "--username=node", "--encoding=UTF8", "--no-sync", folder]
        subprocess.run(command, check=True, **self._as, **QUIET)

    @contextmanager
    def running(self):
        command = [self._tool("postgres"), "-D", self._folder, "-h", HOST, "-p", self._port, "-k", ""]
        with server(command, self._port, signal.SIGINT, **self._as):
            ready = [self._tool("pg_isready"), "-q", "-h", HOST, "-p", str(self._port)]
            wait_for(lambda: subprocess.run(ready).returncode == 0)
            yield

    @staticmethod
    def _tool(name):
        return max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None) or system_tool(name)


@contextmanager
def postgres():
    """Yields a new server that is not yet running. PostgreSQL refuses to run as root."""
    user = "nobody" if os.getuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="fetal-svr-postgres-") as folder:
        if user:
            shutil.chown(folder, user)
        yield Postgres(folder, free_port(), user)


def make_certificates(folder, name):
    """An authority, and a certificate for loopback that it vouches for."""
    authority, authority_key, certificate, key = (
        folder / f"{name}-{part}.pem" for part in ("ca", "ca-key", "crt", "key")
    )
    request = [system_tool("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
    own = ["-subj", f"/CN={name} authority", "-addext", "keyUsage=keyCertSign", "-keyout", authority_key]
    subprocess.run([*request, *own, "-out", authority], check=True, **QUIET)
    leaf = ["-subj", f"/CN={name}", "-addext", f"subjectAltName=IP:{HOST}", "-addext", "basicConstraints=CA:FALSE"]
    signed = ["-CA", authority, "-CAkey", authority_key, "-keyout", key, "-out", certificate]
    subprocess.run([*request, *leaf, *signed], check=True, **QUIET)
    return {"authority": str(authority), "certificate": str(certificate), "key": str(key)}
