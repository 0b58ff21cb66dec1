"""Takes a history through the bare engine and through furrow, and compares every step."""
