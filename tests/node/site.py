"""A node's configuration on free loopback ports, with a view of its job table."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace

import pydicom
import yaml
from pydicom.uid import generate_uid
from sqlalchemy import select, update

from pacs_node import worklist
from pacs_node.config import Destination
from pacs_node.config_file import load_config
from pacs_node.loopback import HOST, free_port, running_node
from pacs_node.net.listener import DicomListener
from pacs_node.node import open_node
from pacs_node.store.tables import Delivery, Job
from tests.helpers import wait_for
from tests.node import peers

RULE = {"name": "fetal-brain", "quiet_seconds": 3, "send_to": ["pacs"]}
CHEAP_RULE = RULE | {
    "reconstruction": {"refine": False, "interpolate": False, "voxel_mm": 1.5},
    "outputs": {"planes": ["axial"]},
    "send_verdicts": ["pass", "review", "fail"],
}
"""For what does not depend on how good the volume is."""


class Site:
    def __init__(self, folder, **settings):
        self.path, self.log, self.pacs_port = folder / "node.yaml", folder / "node.log", free_port()
        self.address = Destination(ae_title="FETALSVR", host=HOST, port=free_port())
        self.pacs = {"ae_title": "PACS", "host": HOST, "port": self.pacs_port}
        self.settings = {
            "data_dir": "data",
            "listener": {"port": self.address.port, "callers": ["SCANNER", "PACS"]},
            "console": {"enabled": False, "port": free_port()},
            "retention": {"reserve_gb": 0.1},
            "destinations": {"pacs": self.pacs},
            "rules": [RULE],
        }
        self.node = open_node(self._write(settings))

    def __getattr__(self, name):
        return getattr(self.node, name)

    def configure(self, **settings):
        """Groups of settings are merged into those there are."""
        self.node = replace(self.node, config=self._write(settings))

    def _write(self, settings):
        for name, value in settings.items():
            self.settings[name] = self.settings.get(name, {}) | value if isinstance(value, dict) else value
        self.path.with_suffix(".new").write_text(yaml.safe_dump(self.settings))
        self.path.with_suffix(".new").replace(self.path)
        return load_config(self.path)

    def close(self):
        self.database.engine.dispose()

    def serving(self):
        return running_node(self.path, self.address.port, self.log)

    @contextmanager
    def listening(self):
        listener = DicomListener(self.node)
        try:
            yield listener
        finally:
            listener.shutdown()

    def start(self, *arguments):
        """A command in a process group of its own."""
        with self.log.open("ab") as log:
            command = [sys.executable, "-P", "-m", "pacs_node", *arguments, "--config", self.path]
            return subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)

    def jobs(self):
        """Newest first."""
        return worklist.search(self.node, limit=10_000).jobs

    def is_idle(self):
        with self.database.read() as session:
            return not session.scalar(select(Job.id).where(Job.due_at.is_not(None) | (Job.state == "sending")).limit(1))

    def wait_until(self, state):
        def reached():
            job = self.jobs()[0]
            assert job.state == state or job.state not in ("failed", "set_aside", "held"), job.reason
            return job if job.state == state else None

        return wait_for(reached)

    def let_time_pass(self):
        with self.database.begin() as session:
            for table in (Job, Delivery):
                session.execute(update(table).where(table.due_at.is_not(None)).values(due_at=0))


@contextmanager
def new_site(folder, several_hosts=False, **settings):
    with ExitStack() as stack:
        if several_hosts:
            database, port = stack.enter_context(peers.postgres()), free_port()
            stack.enter_context(database.running())
            stack.enter_context(peers.redis(port, folder))
            settings |= {"database": database.url, "broker": f"redis://{HOST}:{port}/0"}
        yield stack.enter_context(closing(Site(folder, **settings)))


def stop(process):
    """One that `Site.start` gave."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)
    process.wait()


def small_exam(folder, size=0.6, attributes=None):
    """About the smallest phantom exam that passes."""
    from dicom_io.synthetic import write_exam
    from reconstruction.simulation.exam import phantom_exam
    from reconstruction.simulation.scanner import Protocol

    protocol = Protocol(stacks=3, matrix=80, pixel_mm=1.3, thickness_mm=3.6, spacing_mm=3.6)
    return write_exam(phantom_exam(1, protocol, size=size).stacks, folder, attributes)


def relabel(paths, folder, **attributes):
    """A copy as another study, with UIDs of its own."""
    folder.mkdir(parents=True)
    new_uids, copies = {}, [folder / f"{number:04}.dcm" for number in range(len(paths))]
    for path, copy in zip(paths, copies, strict=True):
        image = pydicom.dcmread(path)
        for keyword in ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "FrameOfReferenceUID"):
            image[keyword].value = new_uids.setdefault(image[keyword].value, generate_uid())
        image.file_meta.MediaStorageSOPInstanceUID = image.SOPInstanceUID
        image.update(attributes)
        image.save_as(copy)
    return copies


def headers(folder):
    return [pydicom.dcmread(path, stop_before_pixels=True) for path in sorted(folder.rglob("*.dcm"))]


def uids(folder):
    return sorted(header.SOPInstanceUID for header in headers(folder))
