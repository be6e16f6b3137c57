import pytest
import yaml

from pacs_node.config import Destination
from pacs_node.config_file import load_config
from pacs_node.loopback import HOST, free_port, running_node
from pacs_node.store import jobs
from pacs_node.store.database import open_database
from pacs_node.store.files import DataFolder
from tests.helpers import wait_for


class Site:
    """A configuration on free loopback ports, and a view of its job table."""

    def __init__(self, folder):
        self.path, self.log, self.pacs_port = folder / "node.yaml", folder / "node.log", free_port()
        self.node = Destination(ae_title="FETALSVR", host=HOST, port=free_port())
        settings = {
            "data_dir": "data",
            "listener": self.node.model_dump() | {"callers": ["SCANNER"]},
            "destinations": {"pacs": {"ae_title": "PACS", "host": HOST, "port": self.pacs_port}},
            "rules": [{"name": "fetal-brain", "quiet_seconds": 3, "send_to": ["pacs"]}],
        }
        self.path.write_text(yaml.safe_dump(settings))
        self.config = load_config(self.path)
        self.folder = DataFolder(self.config.data_dir)
        self.folder.root.mkdir()
        self.database = open_database(self.folder.job_table)

    def serving(self):
        return running_node(self.path, self.node.port, self.log)

    def jobs(self):
        return jobs.newest(self.database, 100)

    def wait_until(self, state):
        def reached():
            job = self.jobs()[0]
            assert job.state == state or job.state not in ("failed", "set_aside", "held"), job.reason
            return job if job.state == state else None

        return wait_for(reached)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)
