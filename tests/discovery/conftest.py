import pytest


@pytest.fixture(scope="session", autouse=True)
def with_a_parser(english):
    pass
