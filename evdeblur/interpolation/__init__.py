"""Slow motion: a sharp frame at any instant, from deblurred frames and the events between them."""
