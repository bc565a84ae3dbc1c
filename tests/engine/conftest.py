import pytest
from distributed import Client
from places_support import make_cluster


@pytest.fixture(scope="module")
def client():
    with make_cluster() as cluster, Client(cluster, set_as_default=False) as connected:
        yield connected
