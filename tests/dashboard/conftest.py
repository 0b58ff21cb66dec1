import pytest

from harness import dashboard


@pytest.fixture
def page(browser):
    with dashboard.page(browser) as opened:
        yield opened
