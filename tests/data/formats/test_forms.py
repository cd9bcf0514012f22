"""One recording in the forms that people have: each must give the same frames, times and events."""

import json
from pathlib import Path

import cv2
import h5py
import numpy as np
import pytest
import scipy.io
from helpers import (
    EPOCH,
    assert_same_events,
    load_image,
    psnr,
    results_in,
    save_events,
    save_image,
    use_blocks_of,
)

from evdeblur import UserError, open_recording
from evdeblur.data.events.arrays import Events
from evdeblur.data.events.intake import take_in
from evdeblur.data.formats.exposure_table import read_exposure_table
from evdeblur.data.io.files import entries
from evdeblur.data.io.images import to_rgb

V2E = "Made by v2e\nFormat is time (float s), x, y, polarity (0=off, 1=on) as specified\nUser: u"


def write_columns(path, columns, order):
    """`columns` is a dict of t, x, y, p. Some forms keep the names, others only `order`."""
    rows = np.column_stack([columns[name] for name in order])
    form, path = path.suffix[1:], path.with_suffix("")
    if form == "npz":
        np.savez(path, **{f"{name}s": columns[name] for name in order})
    elif form in ("rows", "columns"):
        np.save(path, rows if form == "rows" else rows.T.copy())
    elif form == "records":
        np.save(path, np.rec.fromarrays([columns[name] for name in order], names=list(order)))
    elif form == "mat":
        scipy.io.savemat(f"{path}.mat", {"events": {f"event_{n}": columns[n] for n in order}})
    elif form == "matrix":
        scipy.io.savemat(f"{path}.mat", {"data": rows})
    elif form in ("h5", "h5rows", "mat73"):
        with h5py.File(f"{path}.{'mat' if form == 'mat73' else 'h5'}", "w") as file:
            shape = (1, -1) if form == "mat73" else -1
            file.update(
                {"events": rows}
                if form == "h5rows"
                else {n: columns[n].reshape(shape) for n in order}
            )
    else:
        np.savetxt(f"{path}.{form}", rows, "%.17g", "," if form == "csv" else " ", header=V2E)


EVENT_FORMS = [
    "npz",
    "rows",
    "columns",
    "records",
    "mat",
    "matrix",
    "h5",
    "h5rows",
    "mat73",
    "csv",
    "txt",
]
POLARITIES = [(0, 1), (-1, 1), (1, 2), (255, 1), (0, 255)]
DEPTHS = [
    ("u1", 255),
    ("u2", 1023),
    ("u2", 4095),
    ("u2", 65535),
    ("f4", 1),
    ("f4", 255),
    ("i2", 4095),
]
TABLES = {
    "file,start,end": lambda name, a, b: f"{name},{a},{b}",
    "start,end": lambda _, a, b: f"{a},{b}",
    "file,exposure,timestamp": lambda name, a, b: f"{name},{b - a},{(a + b) // 2}",
    "Exposure (ms);Start [us];Frame": lambda name, a, b: f"{(b - a) // 1000};{a};{name}",
    "timestamp": lambda _, a, b: f"{(a + b) // 2}",
    "": lambda name, a, b: f"{(a + b) // 2} frames/{name}",
}


@pytest.mark.parametrize("seed", range(66))
def test_random_combinations_give_the_recording_back(seed, clip, monkeypatch):
    use_blocks_of(700, monkeypatch)
    rng, folder, options = np.random.default_rng(seed), Path("recording"), {}

    def pick(choices):
        return choices[rng.integers(len(choices))]

    (folder / "frames").mkdir(parents=True)
    start = pick([EPOCH, 10**6, 2**32 - 100_000])
    wraps, first, e = start == 2**32 - 100_000, pick([0, 1]), clip.events
    expected = Events(e.t - EPOCH + start, e.x, e.y, e.p)
    columns = {"t": expected.t % 2**32 if wraps else expected.t, "x": e.x + first, "y": e.y + first}
    columns["p"] = np.array(pick(POLARITIES))[(e.p > 0).astype(int)]
    if strays := pick([0, 2]):
        columns = {
            n: np.insert(v, [50, 900], 999 if n == "x" else v[[50, 900]])
            for n, v in columns.items()
        }
    order, form = pick(["txyp", "xypt", "xytp", "tpxy"]), EVENT_FORMS[seed % len(EVENT_FORMS)]
    if pick([False, False, True]):
        (folder / "events").mkdir()
        for k, part in enumerate(np.array_split(np.arange(len(columns["t"])), 11)):
            write_columns(
                folder / "events" / f"{k}.{form}", {n: v[part] for n, v in columns.items()}, order
            )
    else:
        rows = rng.permutation(len(columns["t"])) if pick([False, not wraps]) else slice(None)
        elsewhere = pick([False, True])
        path = Path(f"apart.{form}") if elsewhere else folder / f"events.{form}"
        write_columns(path, {name: values[rows] for name, values in columns.items()}, order)
        options |= {"events": next(Path().glob("apart.*"))} if elsewhere else {}

    (dtype, white), header = pick(DEPTHS), pick(list(TABLES))
    frames = [frame.copy() for frame in clip.blurry]
    frames[2][0, 0] = 255  # only one frame shows the white level
    names = [f"{name}.tif" for name in pick([range(8, 12), [1.05, 1.1, 1.15, 1.2]])]
    if header in ("start,end", "timestamp") and pick([False, True]):
        video = cv2.VideoWriter("camera.avi", cv2.VideoWriter.fourcc(*"FFV1"), 25, (56, 40))
        for frame in frames:
            video.write(np.ascontiguousarray(frame[..., ::-1]))
        video.release()
        options["frames"] = "camera.avi"
    else:
        for name, frame in zip(names, frames, strict=True):
            scaled = frame * (white / 255)
            save_image(
                folder / "frames" / name,
                (scaled if dtype == "f4" else np.rint(scaled)).astype(dtype),
            )
    exposures = [(a - EPOCH + start, b - EPOCH + start) for a, b in clip.exposures]
    stored = (
        [(a % 2**32, b % 2**32) for a, b in exposures] if wraps and "end" in header else exposures
    )
    rows = [TABLES[header](name, *pair) for name, pair in zip(names, stored, strict=True)]
    (folder / "exposures.csv").write_text("\n".join([header, *rows]))
    options |= {"exposure": 48_000} if header in ("timestamp", "") else {}

    recording = open_recording(folder, **options)
    assert list(recording.exposures) == exposures
    assert ("2 stray event(s)" in str(recording.notes)) == bool(strays)
    for k, frame in enumerate(frames):
        np.testing.assert_allclose(to_rgb(recording.frame(k)), frame / 255, atol=5e-4)
        assert_same_events(recording.exposure_events(k), expected.between(*exposures[k]))


def in_ten_bits(folder):
    for path in folder.rglob("*.png"):
        save_image(path, np.rint(load_image(path) * (1023 / 255)).astype("u2"))


def test_ten_bits_deblur_and_score_like_eight(plain, cli):
    scores = []
    for output in ("eight", "ten"):
        cli("deblur", plain, "-o", output)
        for images, truth in ((output, plain), (plain / "frames", plain / "sharp")):
            cli("score", images, truth, "-o", "scored")
            scores.append(results_in("scored")["metrics"]["psnr"])
        in_ten_bits(plain) if output == "eight" else None
    assert scores[2:] == pytest.approx(scores[:2], abs=0.05)
    assert json.loads(Path("ten/deblur.json").read_text())["white"] == 1023
    assert (
        psnr(
            load_image(Path("ten/000001.png")) * (255 / 1023), load_image(Path("eight/000001.png"))
        )
        > 50
    )
    assert open_recording(plain, white=4095).frame(0).max() < 0.25


def test_values_that_show_no_black_are_refused(clip):
    with pytest.raises(UserError, match=r"from -0\.\d+ to .*black and white cannot be told"):
        open_recording(
            [f / 127.5 - 1 for f in clip.blurry], events=clip.events, exposures=clip.exposures
        )


@pytest.mark.parametrize(
    "names", [["0.95", "1", "1.05", "1.1", "1.15", "1.5", "10"], ["1.1", "1.2", "1.10", "2.1"]]
)
def test_numbers_in_names_are_put_in_order(names):
    for name in names:
        Path(f"{name}.png").touch()
    assert [path.stem for path in entries(Path())] == names


def test_frames_named_by_their_times_need_no_table(plain, clip):
    for k, (start, end) in enumerate(clip.exposures):
        for folder in ("frames", "sharp"):
            (plain / folder / f"{k:06d}.png").rename(plain / folder / f"{(start + end) // 2}.png")
    (plain / "exposures.csv").unlink()
    assert list(open_recording(plain, exposure=48_000).exposures) == clip.exposures


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,shutter,when\na.png,5,100\nb.png,5,200", "line 1: the header .* is not understood"),
        ("file,shutter,timestamp\na.png,5,100\nb.png,5,200", "columns that are not understood"),
        ("a.png,5,100\nb.png,5,200", "several frames start at the same time"),
        ("file,timestamp,exposure\na.png,0.10,5\nb.png,0.15,5", "If the units differ, name both"),
    ],
)
def test_unclear_exposure_tables(text, message):
    Path("times.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        read_exposure_table(Path("times.csv"))


@pytest.mark.parametrize("form", ["npz", "h5", "txt"])
@pytest.mark.parametrize("start", [1.7e9, 1e5])
def test_times_that_were_rounded_are_refused(plain, clip, form, start):
    """float32 steps by 128 s at the first start, and by 8 ms at the second."""
    e, seconds = clip.events, lambda t: (t - EPOCH) / 1e6 + start
    columns = {"t": seconds(e.t).astype("f4"), "x": e.x, "y": e.y, "p": e.p}
    (plain / "events.npz").unlink()
    write_columns(plain / f"events.{form}", columns, "txyp")
    (plain / "exposures.csv").write_text(
        "".join(f"{seconds(a)},{seconds(b)}\n" for a, b in clip.exposures)
    )
    with pytest.raises(UserError, match=r"too coarse.*as float64 or as integers"):
        open_recording(plain)


@pytest.mark.parametrize("seed", range(6))
def test_any_order_is_sorted_once_and_no_wide_clock_is_taken_for_a_wrap(seed, monkeypatch):
    use_blocks_of(64, monkeypatch)
    rng = np.random.default_rng(seed)
    t = [
        rng.integers(2**32, size=5000),
        rng.exponential(size=5000) ** 4,
        EPOCH * 1000 + rng.integers(99, size=5000),
    ][seed % 3]
    store = take_in([(t, np.arange(5000), t * 0 + 1, np.arange(5000) % 2)], "events")
    blocks = Events.join(list(store.blocks))
    assert blocks.x.tolist() == np.argsort(t, kind="stable").tolist()
    assert (blocks.t == np.sort(t)).all()


def test_a_small_file_that_declares_endless_events_is_refused(plain):
    (plain / "events.npz").unlink()
    for chunks in (None, True):
        with h5py.File(plain / "events.h5", "w") as file:
            for name in "txyp":
                file.create_dataset(name, (10**12,), "i2", chunks=chunks)
        with pytest.raises(
            UserError, match="declares 1,000,000,000,000 events, but holds at most 0"
        ):
            open_recording(plain)


def assert_is_the_clip(recording, clip, times=True):
    for k, frame in enumerate(clip.blurry):
        assert (recording.frame(k) == frame).all()
        assert_same_events(recording.exposure_events(k), clip.exposure_events(k), times)


@pytest.mark.parametrize("scale", [1, 32])
def test_the_timelens_folder(clip, scale):
    middles = [(a + b) // 2 for a, b in clip.exposures]
    Path("scene/events").mkdir(parents=True)
    for k, frame in enumerate(clip.blurry):
        save_image(Path(f"scene/images/{k:06d}.png"), frame)
        e = clip.exposure_events(k)
        np.savez(
            f"scene/events/{k:06d}.npz",
            x=e.x * scale,
            y=e.y * scale,
            timestamp=e.t,
            polarity=e.p > 0,
        )
    np.savetxt("scene/images/timestamp.txt", middles, "%d")
    assert_is_the_clip(open_recording("scene", exposure=48_000), clip)


def test_the_evdi_folder(clip):
    for k, frame in enumerate(clip.blurry):
        save_image(Path(f"scene/Blur/{k:05d}.png"), frame)
    e = clip.events
    np.savetxt("scene/Events.txt", np.column_stack([e.t, e.x, e.y, e.p]), "%d")
    for name, times in zip(("start", "end"), np.transpose(clip.exposures), strict=True):
        np.savetxt(f"scene/Exposure_{name}.txt", times, "%d")
    assert_is_the_clip(open_recording("scene"), clip)


def test_esl_nets_files_state_their_exposures(clip):
    Path("scene/events").mkdir(parents=True)
    for k, (start, end) in enumerate(clip.exposures):
        save_image(Path(f"scene/frames/{k}.png"), clip.blurry[k])
        e = clip.exposure_events(k)
        fields = {"timestamp": e.t, "x": e.x + 1.0, "y": e.y + 1.0, "polarity": e.p}
        fields = {f"section_event_{name}": values for name, values in fields.items()}
        scipy.io.savemat(
            f"scene/events/{k}.mat", fields | {"start_timestamp": start, "end_timestamp": end}
        )
    assert_is_the_clip(open_recording("scene"), clip)


def test_event_utils_files_and_a_folder_of_recordings(clip, plain, cli, refused):
    e = clip.events
    for name, bounded in (("hqf", False), ("reblur", True)):
        with h5py.File(f"{name}.h5", "w") as file:
            file.update(
                {"events/ts": e.t, "events/xs": e.x, "events/ys": e.y, "events/ps": e.p > 0}
            )
            for k, (start, end) in enumerate(clip.exposures):
                file[f"sharp_images/image{k:09d}"] = clip.sharp[k][3][..., ::-1]
                image = file.create_dataset(f"images/image{k:09d}", data=clip.blurry[k][..., ::-1])
                image.attrs["timestamp"] = (start + end) // 2
                image.attrs.update(
                    {"exposure_start": start, "exposure_end": end} if bounded else {}
                )
    assert_is_the_clip(open_recording("hqf.h5", exposure=48_000), clip)
    assert_is_the_clip(recording := open_recording("reblur.h5"), clip)
    assert (recording.truth(1)[0] == clip.sharp[1][3]).all()

    cli("deblur", ".", "-o", "out", "--method", "edi")
    results = [
        load_image(Path("out", name, "000001.png")) for name in ("hqf", "reblur", plain.name)
    ]
    assert (results[1] == results[2]).all()
    assert psnr(results[0], results[1]) > 35
    Path("hqf.h5").write_text("junk")
    Path("out").rename(".out")
    said = refused("deblur", ".", "-o", "out", "--method", "edi")
    assert "1 of 3 failed, for the reasons above: hqf.h5" in said
    assert Path("out/reblur/000003.png").exists()


def test_interval_files_that_each_start_anew_are_refused(plain, clip):
    (plain / "events.npz").unlink()
    (plain / "events").mkdir()
    for k, (start, _) in enumerate(clip.exposures):
        save_events(plain / "events", e := clip.exposure_events(k), t=e.t - start)
        (plain / "events/events.npz").rename(plain / f"events/{k}.npz")
    with pytest.raises(UserError, match="times start anew in each file"):
        open_recording(plain)
