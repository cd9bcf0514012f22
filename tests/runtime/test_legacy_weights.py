"""Files in the format from before PyTorch 1.6, as torch itself writes them."""

import os
import random
from pathlib import Path

import pytest
import torch

from evdeblur.data.errors import UserError
from evdeblur.runtime.state_dicts import read_tensors

DTYPES = [torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.int64, torch.bool]


def saved(content, folder):
    path = Path(folder, "old.pth")
    torch.save(content, path, _use_new_zipfile_serialization=False)
    return path


@pytest.mark.parametrize("seed", range(12))
def test_tensors_of_any_type_and_layout_come_back(seed, tmp_path):
    rng = random.Random(seed)
    torch.manual_seed(seed)
    tensors = {"parameter": torch.nn.Parameter(torch.randn(3))}
    for number, dtype in enumerate(DTYPES):
        shape = [rng.randrange(5) for _ in range(rng.randrange(4))]
        tensor = (9 * torch.randn(shape)).to(dtype)
        tensors[f"whole{number}"] = tensor
        if len(shape) > 1:
            tensors[f"view{number}"] = tensor[1:, ::2].transpose(0, 1)
    torch.testing.assert_close(read_tensors(saved(tensors, tmp_path)), tensors, atol=0, rtol=0)


def test_a_training_checkpoint_gives_its_state_dict(tmp_path):
    model = torch.nn.Sequential(torch.nn.Conv2d(2, 3, 1), torch.nn.BatchNorm2d(3))
    optimizer = torch.optim.Adam(model.parameters())
    scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [2])
    model(torch.randn(2, 2, 4, 4)).square().sum().backward()
    optimizer.step()
    parts = {"state_dict": model, "optimizer": optimizer, "scheduler": scheduler}
    path = saved({name: part.state_dict() for name, part in parts.items()}, tmp_path)
    torch.testing.assert_close(read_tensors(path), model.state_dict(), atol=0, rtol=0)


def test_code_in_a_file_does_not_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    with pytest.raises(UserError, match=r"old\.pth .* could run code"):
        read_tensors(saved({"weight": MakesAFolder()}, tmp_path))
    assert not (tmp_path / "made").exists()


def test_a_file_that_is_cut_anywhere_is_refused(tmp_path):
    path = saved({"weight": torch.ones(2, 3), "bias": torch.ones(2)}, tmp_path)
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(UserError, match=r"old\.pth"):
            read_tensors(path)
