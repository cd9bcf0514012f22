"""Tables and sweeps: quoted figures, and ours from results files."""

from .building import build_table
from .rendering import render, table_output, write_table
from .spec import read_table, shipped_tables

__all__ = ["build_table", "read_table", "render", "shipped_tables", "table_output", "write_table"]
