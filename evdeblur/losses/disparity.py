"""Terms on a stereo model's disparity."""

from torch import Tensor, nn
from torch.nn import functional as F

from evdeblur.data.errors import UserError

from .outputs import Batch, Outputs


class TotalVariation(nn.Module):
    """In St-EDNet's eq. 11."""

    def forward(self, out: Outputs, batch: Batch) -> Tensor:
        if "disparity" not in out:  # an ablation without DispNet
            return batch["frames"].new_zeros(())
        disparity = out["disparity"]
        return disparity.diff(dim=-1).abs().mean() + disparity.diff(dim=-2).abs().mean()


class DisparityError(nn.Module):
    """Smooth L1 against the true disparity, in pixels. It is not in the paper."""

    def forward(self, out: Outputs, batch: Batch) -> Tensor:
        if "disparity" not in out or "disparity" not in batch:
            lacking = "The data has no true" if "disparity" in out else "The model gives no"
            raise UserError(f"{lacking} disparity, which loss.disparity needs. Set that to 0.")
        truth = batch["disparity"]
        error = F.smooth_l1_loss(out["disparity"], truth.nan_to_num(), reduction="none")
        return (error * truth.isfinite()).mean()
