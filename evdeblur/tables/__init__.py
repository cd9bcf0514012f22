"""The papers' tables: quoted figures, with ours beside them."""

from .building import build_table
from .formats import render, write_table
from .published import TABLES, find_table

__all__ = ["TABLES", "build_table", "find_table", "render", "write_table"]
