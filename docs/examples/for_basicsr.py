"""Our data and models in BasicSR's shape: one input tensor "lq", and one truth "gt".

Register both classes with its DATASET_REGISTRY and ARCH_REGISTRY, and name them as `type`.
"""

import torch

import evdeblur


class EventDataset(torch.utils.data.Dataset):
    def __init__(self, opt):
        self.opt = opt
        split = opt.get("split", opt["phase"])  # the published datasets have no "val"
        self.samples = evdeblur.dataset(opt["config"], split, opt.get("overrides", ()))

    def __len__(self):
        return len(self.samples)

    def __getitem__(self, index):
        sample, name = self.samples[index], f"{index:06d}.png"
        lq = torch.cat([sample["frames"], sample["events"]], dim=1).flatten(0, 1)
        gt = sample["sharp"][len(sample["sharp"]) // 2]
        return {"lq": lq, "gt": gt, "lq_path": name, "gt_path": name}


class EventNetwork(torch.nn.Module):
    def __init__(self, config, overrides=()):
        super().__init__()
        self.model = evdeblur.build_model(config, overrides)

    def forward(self, lq):
        """(B, T x (3 + C), H, W) -> (B, 3, H, W), the middle of the exposure."""
        clip = lq.unflatten(1, (getattr(self.model, "clip_length", 1), -1))
        frames = self.model(clip[:, :, :3], clip[:, :, 3:])["frames"]
        return frames[:, frames.shape[1] // 2]
