"""Files that hold more than one stream, and the side files of public tools."""

import gzip
import pickle
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
from helpers import assert_same_events, save_image

from evdeblur import UserError, open_recording
from evdeblur.data.formats.hdf5 import Hdf5Events

FORMS = ["mat", "mat73", "h5", "npz"]


def save(form, arrays):
    """`arrays` has names with slashes. A list is a cell in MATLAB, and else a stack."""
    path = Path(f"file.{form.removesuffix('73')}")
    if form == "npz":
        np.savez(path, **{name.replace("/", "_"): value for name, value in arrays.items()})
    elif form == "mat":
        tree = {}
        for name, value in arrays.items():
            *groups, last = name.split("/")
            node = tree
            for group in groups:
                node = node.setdefault(group, {})
            node[last] = np.fromiter(value, object) if isinstance(value, list) else value
        scipy.io.savemat(path, tree)
    else:
        with h5py.File(path, "w") as file:
            for name, value in arrays.items():
                if form == "mat73" and isinstance(value, list):
                    cells = [
                        file.create_dataset(f"#refs#/{name}{k}", data=v.T)
                        for k, v in enumerate(value)
                    ]
                    file[name] = np.array([[cell.ref for cell in cells]], h5py.ref_dtype)
                else:
                    file[name] = np.atleast_2d(value).T if form == "mat73" else value
    return path


def camera(clip, home, rng, sign=1):
    e, (starts, ends) = clip.events, np.transpose(clip.exposures)
    columns = {"x": e.x, "y": e.y, "timeStamp": e.t, "polarity": e.p * sign}
    events = {f"{home}/dvs/{name}": values for name, values in columns.items()}
    if rng.integers(2):
        events = {f"{home}/dvs": np.column_stack(list(columns.values()))}
    times = [
        {"timeStampStart": starts, "timeStampEnd": ends},
        {"exposures": np.array(clip.exposures)},
        {"frame_ts": (starts + ends) // 2, "exposure_time": ends - starts},
    ][rng.integers(3)]
    frames = [frame if sign > 0 else ~frame for frame in clip.blurry]
    frames = [frames, np.stack(frames), np.stack(frames, -1)][rng.integers(3)]
    return events | {
        f"{home}/{name}": value for name, value in (times | {"frames": frames}).items()
    }


def others(rng):
    imu = {f"imu6/{name}": rng.integers(2, size=50) for name in ("timeStamp", "x", "y", "on")}
    return imu | {"extrinsics": np.eye(4), "orientation": rng.normal(size=(50, 4))}


def assert_is_the_clip(recording, clip, exposures=True):
    assert list(recording.exposures) == clip.exposures or not exposures
    assert len(recording) == len(clip.blurry)
    for k, frame in enumerate(clip.blurry):
        assert (recording.frame(k) == frame).all()
        assert_same_events(recording.exposure_events(k), clip.exposure_events(k), exposures)


@pytest.mark.parametrize("seed", range(16))
def test_one_camera_is_found_among_other_streams_and_two_need_a_choice(clip, seed):
    rng, form = np.random.default_rng(seed), FORMS[seed % 4]
    left = camera(clip, "left", rng) | others(rng)
    assert_is_the_clip(open_recording(save(form, left)), clip)
    path = save(form, left | camera(clip, "right", rng, -1))
    with pytest.raises(UserError, match=r"events in (left.*right|right.*left).*--event-topic"):
        open_recording(path)
    assert_is_the_clip(open_recording(path, event_topic="left"), clip)
    path = save(form, left | {"rgb/images": [~frame for frame in clip.blurry]})
    with pytest.raises(UserError, match=r"frames in left.frames, rgb.images.*--frame-topic"):
        open_recording(path)
    assert_is_the_clip(open_recording(path, frame_topic="left"), clip)


def test_two_folders_of_frames_need_a_choice(plain, clip):
    shutil.copytree((plain / "frames").rename(plain / "blur"), plain / "images")
    with pytest.raises(UserError, match=r"images, blur.*--frames"):
        open_recording(plain)
    assert_is_the_clip(open_recording(plain, frames=plain / "blur"), clip)


@pytest.mark.parametrize("form", ["pairs", "named", "records", "p,id,t", "t id p", "header"])
def test_times_as_arrays_or_as_trigger_edges(plain, clip, form):
    (plain / "exposures.csv").unlink()
    edges = [(up, 0, t) for pair in clip.exposures for t, up in zip(pair, (1, 0), strict=True)]
    starts, ends = np.transpose(clip.exposures)
    if form == "pairs":
        np.save(plain / "exposures.npy", clip.exposures)
    elif form == "records":
        np.save(plain / "exposures.npy", np.array(edges, [("p", "i2"), ("id", "i2"), ("t", "i8")]))
    elif form == "named":
        times = {"timestamps": starts + 9, "timestamps_start": starts, "timestamps_end": ends}
        np.savez(plain / "frames/timestamps.npz", **times)
    else:
        row = {"p,id,t": "{0},{1},{2}", "t id p": "{2} {1} {0}", "header": "{1};{2};{0}"}[form]
        rows = ["Channel;Time (us);Polarity"] * (form == "header") + [row.format(*e) for e in edges]
        (plain / "events_triggers.csv").write_text("\n".join(rows))
    assert_is_the_clip(open_recording(plain), clip)


@pytest.mark.parametrize("table", [True, False])
def test_each_frames_events_may_run_from_0_to_1(plain, clip, table):
    (plain / "events").mkdir()
    for k, (start, end) in enumerate(clip.exposures):
        e = clip.exposure_events(k)
        np.save(
            plain / f"events/{k}.npy",
            np.column_stack([e.x, e.y, (e.t - start) / (end - start), e.p]),
        )
    for name in ("events.npz", *["exposures.csv"] * (not table)):
        (plain / name).unlink()
    assert_is_the_clip(open_recording(plain), clip, exposures=table)
    (plain / "events/1.npy").unlink()
    with pytest.raises(UserError, match=r"3 files.*4 frames"):
        open_recording(plain)


def test_only_timelens_may_have_spare_images(plain, clip):
    shutil.rmtree(plain / "sharp")
    save_image(plain / "frames/000004.png", clip.blurry[0])
    np.savetxt(plain / "exposures.csv", np.sum(clip.exposures, 1) // 2, "%d")
    with pytest.raises(UserError, match="4 exposures for 5 frames"):
        open_recording(plain)
    (plain / "exposures.csv").rename(plain / "frames/timestamp.txt")
    (plain / "frames").rename(plain / "images_corrected")
    assert_is_the_clip(recording := open_recording(plain, exposure=48_000), clip)
    assert "000004.png" in recording.notes[0]


def test_a_stored_size_may_be_the_largest_coordinates(plain, clip):
    (plain / "events.npz").unlink()
    with h5py.File(plain / "events.h5", "w") as file:
        file.update({f"events/{field}s": getattr(clip.events, field) for field in "txyp"})
        file.attrs["sensor_resolution"] = [39, 55]
    assert_is_the_clip(open_recording(plain), clip)


@pytest.mark.parametrize("with_sharp", [True, False])
def test_truth_across_the_exposure_is_used(plain, clip, with_sharp):
    for k, moment in np.ndindex(4, 7):
        if moment != 3 or not with_sharp:
            save_image(plain / f"sequence/{moment}/{k:06d}.png", clip.sharp[k][moment])
    if not with_sharp:
        shutil.rmtree(plain / "sharp")
    assert (np.array(open_recording(plain).truth(2, 7)) == clip.sharp[2]).all()
    shutil.rmtree(plain / "sequence/5")
    with pytest.raises(UserError, match="odd number of folders"):
        open_recording(plain)


@pytest.mark.parametrize("seed", range(3))
def test_a_published_file_may_be_slightly_out_of_order(seed):
    t = np.arange(5000) + np.random.default_rng(seed).integers(20, size=5000)
    with h5py.File("events.h5", "w") as file:
        file.update({"t": t, "x": t, "y": t, "p": t % 2})
    found = Hdf5Events.find(Path("events.h5")).between(1000, 3000).t
    assert found[(found > 1020) & (found < 2980)].tolist() == sorted(t[(t > 1020) & (t < 2980)])
    assert 1000 <= found[0] <= found[-1] <= 3000


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.npy", lambda npz: npz, "a zip archive.*must end in .npz"),
        ("a.txt", lambda npz: gzip.compress(b"1 2 3 1"), "compressed.*Unpack"),
        ("a.npz", lambda npz: pickle.dumps([1]), "Python pickle"),
        ("a.h5", lambda npz: b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("a.dat", lambda npz: b"1 2 3 1\n2 2 3 0\n", r"is text.*\.txt"),
    ],
)
def test_a_sound_file_is_not_called_damaged(plain, name, content, said):
    Path(name).write_bytes(content((plain / "events.npz").read_bytes()))
    with pytest.raises(UserError, match=said) as caught:
        open_recording(plain, events=name)
    assert "damaged" not in str(caught.value)


def test_an_interval_may_be_empty_or_hold_a_few_events_beside_other_arrays(plain, clip):
    e = clip.events
    rows = np.column_stack([e.t, e.x, e.y, e.p])
    (plain / "events.npz").unlink()
    (plain / "events").mkdir()
    for k, arrays in enumerate([{"a": []}, {"a": rows[:3], "count": 3}, {"a": rows[3:]}]):
        np.savez(plain / f"events/{k}.npz", **arrays)
    assert_is_the_clip(open_recording(plain), clip)
