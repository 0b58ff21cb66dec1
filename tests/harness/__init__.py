"""What the end-to-end suites stand on. conftest.py offers it as fixtures."""

from harness.home import Home
from harness.sampling import IS_MATRIX
from harness.sources import archive
from harness.stack import Stack
from harness.waiting import wait_until

# A worker stops its engine if a renewal takes half of this, as one on a busy emulator can.
SHORT_LEASE = {"FURROW_LEASE_SECONDS": "10"}

__all__ = ["IS_MATRIX", "SHORT_LEASE", "Home", "Stack", "archive", "wait_until"]
