import pytest

from harness import dashboard


@pytest.fixture(scope="module")
def browser():
    with dashboard.browser() as started:
        yield started


@pytest.fixture
def page(browser):
    with dashboard.page(browser) as opened:
        yield opened
