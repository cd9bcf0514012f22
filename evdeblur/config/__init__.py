"""Configs: their keys (`schema`) and their files (`loading`)."""

from .loading import load_config, shipped_configs, validate
from .schema import Config

__all__ = ["Config", "load_config", "shipped_configs", "validate"]
