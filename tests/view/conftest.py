import pytest
from browsing import NEEDED, open_chromium


@pytest.fixture(scope="session")
def browser():
    if (chromium := open_chromium()) is None:
        pytest.skip(NEEDED)
    with chromium:
        yield chromium
