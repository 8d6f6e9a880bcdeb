import pytest

from .running import User, running
from .scripted import serving


@pytest.fixture(scope="session")
def shared_upstream():
    with serving() as upstream:
        yield upstream


@pytest.fixture
def upstream(shared_upstream):
    shared_upstream.requests.clear()
    shared_upstream.script.clear()
    return shared_upstream


@pytest.fixture(scope="session")
def proxy(shared_upstream):
    """One process with no config, for every test that does not read what it prints."""
    with running(shared_upstream.url) as proxy:
        yield proxy


@pytest.fixture
def user(proxy, upstream):
    return User(proxy.url, upstream)


@pytest.fixture(params=["whole", "streamed"])
def ask(request, user):
    """Asks for a completion, in each of the two ways."""
    return user.ask if request.param == "whole" else user.ask_in_a_stream
