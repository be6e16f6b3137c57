import pytest

from tests.console.site import Client, Site


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    with site.console():
        yield site


@pytest.fixture
def stranger(site):
    with Client(site.url) as client:
        yield client


def logged_in(site, name):
    with Client(site.url) as client:
        assert client.log_in(name).url.path == "/"
        yield client


@pytest.fixture
def reader(site):
    yield from logged_in(site, "reader")


@pytest.fixture
def administrator(site):
    yield from logged_in(site, "administrator")
