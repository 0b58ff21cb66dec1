"""What the end-to-end suites stand on. conftest.py offers it as fixtures."""

from harness.home import Home
from harness.sources import archive
from harness.stack import Stack
from harness.waiting import wait_until

__all__ = ["Home", "Stack", "archive", "wait_until"]
