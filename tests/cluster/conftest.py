import pytest

from network import Network


@pytest.fixture
def network(shop):
    network = Network(shop)
    yield network
    network.close()
