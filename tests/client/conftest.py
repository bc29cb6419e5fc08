import pytest

import texcost


@pytest.fixture(scope="session")
def client(server):
    with texcost.Client(server.url, server.key) as connected:
        yield connected
