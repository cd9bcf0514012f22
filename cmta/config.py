"""CMTA's sizes and ablation switches."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CMTAConfig:
    """The defaults are CMTA-5, sized to the paper's parameter counts.

    Triples run over the scales s = 0, 1, 2: full, half and quarter size.
    """

    neighbours: int = 2  # P: frames on each side of the middle one; with 0, it is aligned to itself
    slices: int = 4  # N: time slices of one voxel grid
    widths: tuple[int, int, int] = (32, 64, 96)
    slice_width: int = 16  # channels of one slice's event feature
    encoder_blocks: tuple[int, int, int] = (3, 6, 13)
    event_blocks: tuple[int, int, int] = (2, 5, 7)
    align_blocks: tuple[int, int, int] = (1, 2, 4)  # in each convolution block of eq. 11
    decoder_blocks: tuple[int, int, int] = (2, 3, 8)
    heads: tuple[int, int, int] = (1, 2, 4)
    filter_size: int = 3  # s_k of eq. 12
    query_residual: bool = True  # adds 𝒮 back, as Restormer does; false is eq. 14 as printed

    crife: bool = True  # Table 4
    ecitfa: bool = True
    cascade: bool = True  # Table 5
    dynamic_filter: bool = True
    attention: bool = True
    concat: bool = True  # Table 6
    recurrent: bool = True

    # Not in the paper: see extras/.
    merge: bool = False  # it takes one more frame on each side
    recolour: bool = False
    log_residual: bool = False  # eq. 15 adds to the logarithm of the frame
    kaiming: bool = False  # it changes only the starting weights

    def __post_init__(self) -> None:
        if self.neighbours < 0:
            raise ValueError(f"neighbours cannot be negative: {self.neighbours}")
        for name in ("slices", "slice_width", "filter_size"):
            if getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1, not {getattr(self, name)}")
        for name in ("encoder_blocks", "event_blocks", "align_blocks", "decoder_blocks"):
            if min(getattr(self, name)) < 0:
                raise ValueError(f"{name} cannot be negative: {getattr(self, name)}")
        if self.filter_size % 2 == 0:
            raise ValueError(f"filter_size must be odd, not {self.filter_size}")
        pairs = zip(self.widths, self.heads, strict=True)
        if any(heads < 1 or width < 1 or width % heads for width, heads in pairs):
            raise ValueError(f"widths {self.widths} must be multiples of heads {self.heads}")
