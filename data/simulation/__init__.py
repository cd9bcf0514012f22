"""Blur, events and truth, from photographs or from sharp high-rate frames."""
