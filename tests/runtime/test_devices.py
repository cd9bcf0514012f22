import pytest
import torch
from torch import nn

from evdeblur.runtime.devices import memory_budget, to_channels_last, true_float32

BACKENDS = torch.backends
SWITCHES = [BACKENDS.cudnn.conv, BACKENDS.cuda.matmul, BACKENDS.mkldnn.matmul, BACKENDS.mkldnn.conv]


@pytest.mark.parametrize("shape", [(5, 1, 1, 1), (1, 4, 1, 1), (4, 1, 3, 3), (4, 6, 3, 3)])
def test_a_weight_that_is_channels_last_already_keeps_its_memory(shape):
    model = to_channels_last(nn.ParameterList([torch.rand(shape)]))
    first = model[0].data
    assert first.stride() == torch.empty(shape, memory_format=torch.channels_last).stride()
    assert to_channels_last(model)[0].data_ptr() == first.data_ptr()


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (BACKENDS, "fp32_precision", "tf32"),
        (BACKENDS, "fp32_precision", "ieee"),
        (BACKENDS.cudnn.conv, "fp32_precision", "ieee"),
        (BACKENDS.cuda.matmul, "fp32_precision", "tf32"),
        (BACKENDS.mkldnn.matmul, "fp32_precision", "bf16"),
        (BACKENDS.cuda.matmul, "allow_tf32", True),
    ],
)
def test_true_float32_holds_whatever_the_caller_chose_and_gives_it_back(
    owner, name, value, lasting_precision_undone
):
    x = torch.randn(256, 256, generator=torch.Generator().manual_seed(0))
    setattr(owner, name, value)
    chosen = [switch.fp32_precision for switch in SWITCHES]
    with true_float32():
        assert {switch.fp32_precision for switch in SWITCHES} <= {"ieee", "none"}
        assert (x @ x - x.double() @ x.double()).abs().max() < 1e-3
    assert [switch.fp32_precision for switch in SWITCHES] == chosen
    assert getattr(owner, name) == value


def test_a_model_may_set_cudnns_flags_under_true_float32(lasting_precision_undone):
    with true_float32():
        with BACKENDS.cudnn.flags(enabled=False):
            assert not BACKENDS.cudnn.enabled
        assert BACKENDS.cudnn.conv.fp32_precision != "tf32"
    assert BACKENDS.cudnn.allow_tf32


def test_the_budget_counts_only_memory_that_any_tensor_may_have(monkeypatch):
    segment = {"device": 0, "segment_pool_id": (0, 0), "total_size": 300, "allocated_size": 100}
    segments = [segment, segment | {"segment_pool_id": (0, 1)}, segment | {"device": 1}]
    monkeypatch.setattr(torch.cuda, "memory_snapshot", lambda: segments)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (800, 2000))
    assert memory_budget(torch.device("cuda", 0)) == 700
