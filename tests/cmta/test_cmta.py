import math

import pytest
import torch
from helpers import NARROW_CMTA, TINY_CMTA, results_in
from torch.nn import functional as F

import evdeblur
from cmta import CMTAConfig
from cmta.attention import ChannelAttention
from cmta.dynamic_filter import apply_filters
from cmta.ecitfa import CTFA
from evdeblur.config import shipped_configs
from evdeblur.data.sampling.inputs import clip_indices
from evdeblur.models.building import count_parameters

VARIANTS = ["cmta/gopro", "cmta/gopro-7", *(c for c in shipped_configs() if "cmta/abl" in c)]


def narrow(config="cmta/gopro", *overrides):
    torch.manual_seed(0)
    return evdeblur.build_model(config, [*NARROW_CMTA, *overrides])


def inputs(count, size=(12, 16), batch=1):
    return torch.rand(batch, count, 3, *size), torch.randn(batch, count, 16, *size)


def test_parameter_counts_are_the_papers():
    def count(config):
        with torch.device("meta"):
            return count_parameters(evdeblur.build_model(config))

    assert count("cmta/gopro") == count("cmta/gopro-7") == pytest.approx(9.68e6, rel=0.01)
    for version, published in ((1, 4.57e6), (2, 4.65e6), (3, 9.59e6)):
        assert count(f"cmta/ablations/ver{version}") == pytest.approx(published, rel=0.01)


@pytest.mark.parametrize("config", VARIANTS)
def test_every_parameter_frame_and_event_bin_matters(config):
    torch.manual_seed(0)
    model = evdeblur.build_model(config)
    frames, events = (x.requires_grad_() for x in inputs(model.clip_length))
    model(frames, events)["frames"].square().sum().backward()
    assert [n for n, p in model.named_parameters() if p.grad is None or not p.grad.any()] == []
    assert frames.grad.abs().sum((0, 2, 3, 4)).all()
    assert events.grad.abs().sum((0, 3, 4)).all()


def test_a_fresh_ctfa_passes_on_what_the_neighbours_show():
    torch.manual_seed(0)
    ctfa, features = CTFA(CMTAConfig(), 2), torch.randn(6, 1, 96, 24, 24)
    previous, other, current, following, *eps = features
    first, second = (ctfa(x, current, following, None, *eps) for x in (previous, other))
    assert (first - second).std() > 0.05  # torch's own starting weights give 0.01


def test_the_ablations_differ_from_each_other():
    shapes = {str(model) + str(model.clip_length) for model in map(narrow, VARIANTS)}
    assert len(shapes) == len(VARIANTS) == 10


def test_channel_attention_against_loops():
    torch.manual_seed(0)
    attention = ChannelAttention(heads=2)
    attention.log_alpha.data = torch.tensor([-1.0, 0.3])
    q, k, v = torch.randn(3, 2, 6, 4, 5)
    expected = torch.zeros_like(v)
    for b in range(2):
        for i in range(6):
            head = range(i // 3 * 3, i // 3 * 3 + 3)
            alpha = math.exp([-1.0, 0.3][i // 3])
            cosines = [(q[b, i] * k[b, j]).sum() / q[b, i].norm() / k[b, j].norm() for j in head]
            weights = [math.exp(cosine / alpha) for cosine in cosines]
            expected[b, i] = sum(
                w / sum(weights) * v[b, j] for w, j in zip(weights, head, strict=True)
            )
    torch.testing.assert_close(attention(q, k, v), expected)


def test_attention_does_not_depend_on_the_image_size():
    q, k, v = torch.randn(3, 1, 4, 5, 6)
    attention = ChannelAttention(1)
    large = attention(*(x.repeat(1, 1, 7, 9) for x in (q, k, v)))
    torch.testing.assert_close(large[..., :5, :6], attention(q, k, v))


@pytest.mark.parametrize("size", [1, 3, 5])
def test_dynamic_filter_against_loops(size):
    features, filters = torch.randn(2, 3, 4, 6), torch.randn(2, size * size, 4, 6)
    expected = torch.zeros_like(features)
    for y in range(4):
        for x in range(6):
            for tap in range(size * size):
                v, u = y + tap // size - size // 2, x + tap % size - size // 2
                if 0 <= v < 4 and 0 <= u < 6:
                    expected[:, :, y, x] += filters[:, tap, y, x, None] * features[:, :, v, u]
    torch.testing.assert_close(apply_filters(features, filters, size), expected)


def attend(q, k, v, attention):
    """Eq. 4 and 13, a head at a time."""
    heads, alphas = [], attention.log_alpha.exp()
    for alpha, *parts in zip(alphas, *(x.chunk(len(alphas), 1) for x in (q, k, v)), strict=True):
        q_h, k_h, v_h = (x.flatten(2) for x in parts)
        scores = F.normalize(q_h, dim=2) @ F.normalize(k_h, dim=2).mT
        heads.append((scores / alpha).softmax(2) @ v_h)
    return torch.cat(heads, 1).view_as(v)


def test_crife_is_eq_1_to_5():
    m = narrow().crife
    frame, events = (x[:, 0] for x in inputs(1, batch=2))
    f_e = [m.event_extractor(events[:, 4 * n : 4 * n + 4]) for n in range(4)]
    query = m.conv_p(torch.cat([m.frame_extractor(frame), *f_e], 1))
    q = m.f_r(query)
    for n in range(4):
        kv = m.f_kv(torch.cat([q, F.avg_pool2d(f_e[n], 2)], 1))
        attn = attend(q, m.w_k(kv), m.w_v(kv), m.attention)
        q = q + attn + m.mlp(attn)
    torch.testing.assert_close(m(frame, events), query + m.dconv(q))


@pytest.mark.parametrize("residual", [False, True])
def test_ecitfa_and_ctfa_are_eq_6_and_10_to_14(residual):
    """The paper's config has no query residual."""
    ecitfa = narrow("cmta/gopro", *["model.query_residual=true"] * residual).ecitfa
    pyramids = [[torch.randn(2, 8, 8 >> s, 12 >> s) for s in range(3)] for _ in range(5)]
    aligned = None
    for scale in (2, 1, 0):
        m = ecitfa.ctfa[scale]
        before, now, after, eps_before, eps_after = (pyramid[scale] for pyramid in pyramids)
        h = [] if aligned is None else [ecitfa.dconv[scale](aligned)]
        s = m.n_f(torch.cat([now, *h], 1))
        forward = m.n_gf(torch.cat([before, now, eps_before], 1))
        backward = m.n_gb(torch.cat([now, after, eps_after], 1))
        t = m.n_h(torch.cat([forward, backward], 1))
        patches = F.unfold(t, 3, padding=1).view(2, 8, 9, *t.shape[2:])
        t_hat = (patches * m.filter.n_l(t)[:, None]).sum(2)
        a = attend(m.fuse.w_q(s), m.fuse.w_k(t_hat), m.fuse.w_v(t_hat), m.fuse.attention)
        a = a + s * residual
        aligned = m.fuse.mlp(a) + a
        torch.testing.assert_close(ecitfa(*pyramids)[scale], aligned)


@pytest.mark.parametrize("training", [True, False])
def test_a_short_clip_costs_only_the_frames_that_it_has(training):
    model, (frames, events), seen = narrow().train(training), inputs(1), []
    repeated = model(frames.repeat(1, 5, 1, 1, 1), events.repeat(1, 5, 1, 1, 1))
    for module in (model.encoder, model.event_encoder, model.ecitfa):
        module.register_forward_hook(lambda _, __, pyramid: seen.append(len(pyramid[0])))
    torch.testing.assert_close(model(frames, events), repeated)
    assert seen == [1, 1, 1, 1]  # ℱ, ε, the outer alignment and the last


@pytest.mark.parametrize("training", [True, False])
def test_the_cascade_is_the_one_written_out(training, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "float", lambda x: x)  # attention, too, stays in float64
    model = narrow("cmta/gopro-7", "model.query_residual=true").double().train(training)
    frames, events = (x.double() for x in inputs(7, batch=2))
    f = [model.encoder(model.crife(frames[:, k], events[:, k])) for k in range(7)]
    e = [model.event_encoder(events[:, k : k + 2].flatten(1, 2)) for k in range(6)]
    align = model.ecitfa
    left = align(align(f[0], f[1], f[2], e[0], e[1]), f[2], f[3], e[1], e[2])
    right = align(f[3], f[4], align(f[4], f[5], f[6], e[4], e[5]), e[3], e[4])
    expected = frames[:, 3] + model.decoder(align(left, f[3], right, e[2], e[3]), frames.shape[3:])
    torch.testing.assert_close(model(frames, events)["frames"][:, 0], expected, atol=1e-12, rtol=0)


def test_without_neighbours_a_frame_stands_in_for_its_own():
    three, (frames, events) = narrow("cmta/gopro", "model.neighbours=1"), inputs(5)
    one = narrow("cmta/gopro", "model.neighbours=0")
    assert one.clip_length == 1
    torch.testing.assert_close(one(frames, events), three(frames[:, [2] * 3], events[:, [2] * 3]))


def test_the_log_residual_is_a_factor():
    model, (frames, events) = narrow("cmta/gopro", "model.log_residual=true"), inputs(1)
    torch.nn.init.zeros_(model.decoder.conv5x5.weight)
    torch.nn.init.constant_(model.decoder.conv5x5.bias, math.log(3))
    torch.testing.assert_close(model(frames, events)["frames"] + 0.02, 3 * (frames + 0.02))


@pytest.mark.parametrize(
    "config",
    [
        "cmta/gopro",
        "cmta/gopro-7",
        "cmta/ablations/ver1",
        "cmta/small",
        "cmta/gopro model.neighbours=0",
    ],
)
@pytest.mark.parametrize("length", [1, 2, 9])
def test_streaming_equals_fresh_windows_and_encodes_each_frame_once(config, length):
    model, (frames, events) = narrow(*config.split()).eval(), inputs(length, (10, 13))
    clips = [clip_indices(k, model.clip_length, length) for k in range(length)]
    with torch.no_grad():
        fresh = [model(frames[:, clip], events[:, clip])["frames"] for clip in clips]
        calls, run = [], model.stream()
        model.encoder.register_forward_hook(lambda *_: calls.append(1))
        for clip, expected in zip(clips, fresh, strict=True):
            out = run(clip, [frames[:, k] for k in clip], [events[:, k] for k in clip])
            torch.testing.assert_close(out["frames"], expected, atol=1e-6, rtol=0)
    assert len(calls) == length


@pytest.mark.parametrize("size", [(1, 1), (5, 18), (17, 7)])
def test_any_size_and_no_events(size):
    frames, events = inputs(5, size)
    out = narrow()(frames, events * 0)["frames"]
    assert out.shape == (1, 1, 3, *size)
    assert out.isfinite().all()


def test_a_wrong_shape_is_reported():
    with pytest.raises(ValueError, match=r"\(1, 4, 3, 12, 16\)"):
        narrow()(*inputs(4))


def test_a_narrow_cmta_learns(cli):
    settings = [
        *TINY_CMTA,
        *("data.simulated.train_scenes=200", "data.simulated.blur=[5,9]", "train.crop=24"),
        *("data.simulated.test_size=[48,48]", "train.batch=4", "train.clip_lengths=[1]"),
        *("train.optimizer=muon", "train.lr=8e-3", "train.steps=150", "model.neighbours=1"),
    ]
    cli("train", *settings, "output=run")
    cli("test", "--checkpoint", "run/last.safetensors")
    cli("test", "--method", "blurry", *settings, "output=blurry")
    assert results_in("run")["metrics"]["psnr"] > results_in("blurry")["metrics"]["psnr"] + 1
