"""CMTA's spec. The network is the package `cmta`."""

from cmta import CMTA, CMTAConfig

from .spec import ModelSpec

SPEC = ModelSpec(
    settings=CMTAConfig,
    network=CMTA,
    toy=(
        "data.simulated.size=[32,32]",
        "model.widths=[8,12,16]",
        "model.slice_width=4",
        *(f"model.{part}_blocks=[0,0,1]" for part in ("encoder", "event", "align", "decoder")),
    ),
    switches=(
        "neighbours",
        "crife",
        "ecitfa",
        "cascade",
        "dynamic_filter",
        "attention",
        "concat",
        "recurrent",
        "merge",
        "log_residual",
        "recolour",
    ),
    adaptable=("neighbours", "cascade"),
    follow_weights=("kaiming",),
    bundled=("cmta-small", "cmta"),
)
