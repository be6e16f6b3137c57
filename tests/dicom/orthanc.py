"""A private Orthanc on loopback, to see our objects as a PACS does."""

import http.client
import io
import json
import socket
import subprocess
from contextlib import closing, contextmanager, suppress

import numpy as np
from PIL import Image

from tests.helpers import system_tool, wait_for


@contextmanager
def rendering_orthanc(folder):
    """Gives a function that stores one file and returns Orthanc's rendering of it."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]

    def ask(method, path, body=None):
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
            connection.request(method, path, body)
            response = connection.getresponse()
            assert response.status == 200
            return response.read()

    def is_up():
        assert process.poll() is None, "Orthanc stopped"
        with suppress(ConnectionError):
            return ask("GET", "/system")

    def render(path):
        stored = json.loads(ask("POST", "/instances", path.read_bytes()))
        assert stored["Status"] == "Success"
        return np.asarray(Image.open(io.BytesIO(ask("GET", f"/instances/{stored['ID']}/rendered"))))

    folder.mkdir(parents=True)
    settings = {"HttpPort": port, "DicomServerEnabled": False, "RemoteAccessAllowed": False, "SyncStorageArea": False}
    (folder / "orthanc.json").write_text(json.dumps(settings | {"StorageDirectory": str(folder / "storage")}))
    with subprocess.Popen([system_tool("Orthanc"), folder / "orthanc.json"], stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(is_up)
            yield render
        finally:
            process.kill()
