"""Where and how fast the work runs: devices, precision, ranks, and the fast path of a GPU."""
