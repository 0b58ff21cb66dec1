import time


def wait_until(predicate, timeout=60, interval=0.1):
    """Returns the predicate's first true value, or fails the test."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (value := predicate()):
        if time.monotonic() > deadline:
            raise AssertionError(f"still {value!r} after {timeout} s")
        time.sleep(interval)
    return value
