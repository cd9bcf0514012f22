"""St-EDNet: Learning Parallax for Stereo Event-based Motion Deblurring.

Lin, Zhang, He and Yu (arXiv 2309.09513). Equation numbers are the paper's.
This package needs only torch.
"""

from .config import StEDNetConfig
from .model import StEDNet
from .warp import warp

__all__ = ["StEDNet", "StEDNetConfig", "warp"]
