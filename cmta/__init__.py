"""CMTA: Cross-Modal Temporal Alignment for Event-guided Video Deblurring.

Kim, Cho and Yoon, ECCV 2024 (arXiv 2408.14930). Equation numbers are the paper's.
This package needs only torch.
"""

from .config import CMTAConfig
from .model import CMTA

__all__ = ["CMTA", "CMTAConfig"]
