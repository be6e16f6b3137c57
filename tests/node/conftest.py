import pytest

from tests.conftest import PATIENT
from tests.node.peers import make_certificates
from tests.node.site import new_site, small_exam


@pytest.fixture
def site(tmp_path):
    with new_site(tmp_path) as made:
        yield made


@pytest.fixture(scope="session")
def small_files(tmp_path_factory):
    return small_exam(tmp_path_factory.mktemp("small"), attributes=PATIENT)


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    return {name: make_certificates(folder, name) for name in ("hospital", "stranger")}
