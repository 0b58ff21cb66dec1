import time

LONGEST_PAUSE = 1


def wait_until(predicate, timeout=60, interval=0.1):
    """Returns the predicate's first true value, or fails the test."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        asked_at = time.monotonic()
        if value := predicate():
            return value
        if (now := time.monotonic()) > deadline:
            raise AssertionError(f"still {value!r} after {timeout} s")
        # A question that starts a process would take the cores from the work that it waits for.
        time.sleep(max(interval, min(10 * (now - asked_at), LONGEST_PAUSE)))
