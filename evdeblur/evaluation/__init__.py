"""Scoring a method on a dataset, and the papers' tables."""
