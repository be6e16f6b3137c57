"""`python -m pacs_node.console`, as `fetal-svr serve` runs it."""

import socket
import ssl
import subprocess
import sys

from pacs_node.loopback import HOST, wait_for_port
from tests.console.site import Client, Site
from tests.helpers import system_tool


def start(site, *flags):
    command = [sys.executable, *flags, "-m", "pacs_node.console", site.path]
    with site.log.open("w") as log:
        return subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log)


def test_it_serves_tls_without_torch_and_ends_with_its_parent(tmp_path):
    site = Site(tmp_path)
    make = f"req -x509 -newkey ed25519 -nodes -subj /CN=node -addext subjectAltName=IP:{HOST} -keyout k.pem -out c.pem"
    subprocess.run([system_tool("openssl"), *make.split()], cwd=tmp_path, check=True, capture_output=True)
    site.path.write_text(site.path.read_text() + "  tls: {certificate: c.pem, key: k.pem}\n")
    trusting = ssl.create_default_context(cafile=tmp_path / "c.pem")
    with start(site, "-X", "importtime") as console, Client(f"https://{HOST}:{site.port}", verify=trusting) as client:
        assert wait_for_port(site.port, console)
        assert "Secure" in client.log_in("reader").history[0].headers["set-cookie"]
    assert console.returncode == 0
    imported = {line.rpartition("|")[2].strip() for line in site.log.read_text().splitlines()}
    assert "starlette" in imported
    assert imported.isdisjoint({"torch", "numba"})


def test_a_port_in_use_is_named_with_the_remedy(tmp_path):
    site = Site(tmp_path)
    with socket.create_server((HOST, site.port)), start(site) as console:
        assert console.wait() == 2
    assert "console.port" in site.log.read_text()
