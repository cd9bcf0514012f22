"""Camera files, written by iniVation's own library or word by word from Prophesee's formats."""

import datetime
import itertools
import shutil
import sys
from pathlib import Path
from unittest.mock import Mock

import h5py
import numpy as np
import pytest
from helpers import EPOCH, assert_same_events, cut_off, load_image, psnr, save_image
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from evdeblur.data.errors import UserError
from evdeblur.data.events.arrays import Events
from evdeblur.data.formats.opener import open_recording
from evdeblur.data.formats.rosbag import DEFINITIONS


def opened(path, **options):
    return open_recording(path, **options)


@pytest.fixture
def early(clip):
    """The clip on a clock that starts near zero, with its frames in frames/."""
    for k, frame in enumerate(clip.blurry):
        save_image(Path(f"camera/frames/{k}.png"), frame)
    e, shift = clip.events, EPOCH - 1000
    exposures = [(a - shift, b - shift) for a, b in clip.exposures]
    return clip._replace(events=Events(e.t - shift, e.x, e.y, e.p), exposures=exposures)


def assert_is_the_clip(recording, clip):
    assert list(recording.exposures) == clip.exposures
    for k, frame in enumerate(clip.blurry):
        assert (recording.frame(k) == frame).all()
        assert_same_events(recording.exposure_events(k), clip.exposure_events(k))


def write_raw(clip, version, edges=(1, 0), header="", channel=0):
    e = clip.events
    items = [
        (t, x, y, int(p > 0))
        for t, x, y, p in zip(*(getattr(e, f).tolist() for f in "txyp"), strict=True)
    ]
    items += [
        (t, None, channel, edge)
        for pair in clip.exposures
        for t, edge in zip(pair, edges, strict=False)
    ]
    words = []
    for t, x, y, p in sorted(items, key=lambda item: item[0]):
        if version == 2:
            body = 0xA << 28 | y << 8 | p if x is None else p << 28 | x << 11 | y
            words += [0x8 << 28 | t >> 6, body | (t & 63) << 22]
        else:
            words += [0x8000 | t >> 12, 0x6000 | t & 0xFFF]
            words += [0xA000 | y << 8 | p] if x is None else [y, 0x2000 | p << 11 | x]
    content = np.array(words, "<u4" if version == 2 else "<u2").tobytes()
    Path("camera/recording.raw").write_bytes(f"% evt {version}.0\n{header}".encode() + content)


@pytest.mark.parametrize("version", [2, 3])
def test_raw_with_triggers(early, version):
    write_raw(early, version)
    assert_is_the_clip(opened("camera"), early)


def test_unclear_triggers_are_refused(early):
    write_raw(early, 3, edges=(0, 1), channel=1)
    with pytest.raises(UserError, match="--exposure-edge falling"):
        opened("camera")
    assert_is_the_clip(
        opened("camera/recording.raw", exposure_edge="falling", trigger_channel=1), early
    )
    Path("camera/frames/2.png").unlink()
    with pytest.raises(UserError, match="8 trigger edges, but 3 frames need 6"):
        opened("camera", exposure_edge="falling")
    write_raw(early, 3, edges=())
    with pytest.raises(UserError, match=r"no trigger edges.*exposures\.csv"):
        opened("camera")


def test_dat_with_a_table(early):
    e = early.events
    words = e.x.astype("u4") | e.y.astype("u4") << 14 | (e.p > 0).astype("u4") << 28
    header = b"% Version 2\n% Width 56\n% Height 40\n" + bytes([0x0C, 8])
    Path("camera/cd.dat").write_bytes(
        header + np.column_stack([e.t, words]).astype("<u4").tobytes()
    )
    Path("times.csv").write_text("start;end\n" + "".join(f"{a};{b}\n" for a, b in early.exposures))
    shutil.move("camera/frames", "pictures")
    assert_is_the_clip(opened("camera/cd.dat", frames="pictures", exposures="times.csv"), early)


def test_a_sensor_of_another_size_and_view(early, cli, refused):
    """It has twice the pixels on each side, and sees the scene in a mirror."""
    e = early.events[np.arange(len(early.events)).repeat(4)]
    dx, dy = (np.tile(offsets, len(e) // 4) for offsets in ([0, 1, 0, 1], [0, 0, 1, 1]))
    fine = Events.of(e.t, 111 - (2 * e.x + dx), 2 * e.y + dy, e.p)
    write_raw(
        early._replace(events=fine),
        2,
        header="% format EVT2;width=112;height=80\n% geometry 112x80\n",
    )
    command = ["deblur", "camera", "-o", "out", "--method", "edi"]
    assert "mirrored, scaled by 2.00" in refused(*command, "--no-calibrate")
    Path("camera/homography.txt").write_text("-0.5 0 55.25\n0 0.5 -0.25\n0 0 1\n")
    cli("deblur", "camera", "-o", "out", "--method", "edi")
    truth = early.sharp[1][3]
    assert psnr(load_image(Path("out/1.png")), truth) > psnr(early.blurry[1], truth) + 2


@pytest.mark.skipif(sys.platform != "linux", reason="dv-processing is installed only on Linux")
@pytest.mark.parametrize("grey", [True, False])
def test_aedat4(clip, grey, cli, refused):
    import dv_processing as dv

    clip = clip._replace(blurry=[frame[..., :1] if grey else frame for frame in clip.blurry])
    writer = dv.io.MonoCameraWriter(
        "davis.aedat4", dv.io.MonoCameraWriter.DAVISConfig("DAVIS", (56, 40))
    )
    for k, (start, end) in enumerate(clip.exposures):
        frame = dv.Frame(start, np.ascontiguousarray(clip.blurry[k][..., ::-1]).squeeze())
        frame.exposure = datetime.timedelta(microseconds=end - start)
        writer.writeFrame(frame)
        store, e = dv.EventStore(), clip.exposure_events(k)
        for t, x, y, p in zip(*(getattr(e, f).tolist() for f in "txyp"), strict=True):
            store.push_back(t, x, y, p > 0)
        writer.writeEvents(store)
    del writer
    assert_is_the_clip(opened("davis.aedat4"), clip)
    cli("deblur", "davis.aedat4", "-o", "out", "--method", "edi")
    assert load_image(Path("out/000003.png")).shape == ((40, 56) if grey else (40, 56, 3))
    cut_off(Path("davis.aedat4"))
    assert "davis.aedat4 cannot be read" in refused(
        "deblur", "davis.aedat4", "-o", "cut", "--method", "edi"
    )


def test_rpg_text(early, refused):
    e = early.events
    Path("camera/frames").rename("camera/images")
    np.savetxt(
        "camera/events.txt", np.column_stack([e.t / 1e6, e.x, e.y, e.p > 0]), "%.9f %d %d %d"
    )
    Path("camera/images.txt").write_text(
        "".join(f"{(a + b) / 2e6:.9f} images/{k}.png\n" for k, (a, b) in enumerate(early.exposures))
    )
    recording = opened("camera", exposure=0.048001)
    np.testing.assert_allclose(np.array(recording.exposures) * 1e6, early.exposures, atol=1)
    assert_same_events(recording.exposure_events(2), early.exposure_events(2), times=False)
    assert (recording.frame(2) == early.blurry[2]).all()
    assert opened("camera", exposure=0.01, timestamp="end").exposures[0] == pytest.approx(
        (0.015, 0.025)
    )
    assert "--exposure LENGTH" in refused("deblur", "camera", "-o", "out", "--no-calibrate")
    assert "in the unit of their times" in refused(
        "deblur", "camera", "-o", "out", "--exposure", 48
    )


def test_aedat4_without_frames_or_exposures(early):
    dv = pytest.importorskip("dv_processing")
    for name, kind in (("bare", "EventOnlyConfig"), ("stamped", "DAVISConfig")):
        config = getattr(dv.io.MonoCameraWriter, kind)("DVS", (56, 40))
        writer, store = dv.io.MonoCameraWriter(f"camera/{name}.aedat4", config), dv.EventStore()
        for t, x, y, p in zip(*(getattr(early.events, f).tolist() for f in "txyp"), strict=True):
            store.push_back(t, x, y, p > 0)
        writer.writeEvents(store)
        for (start, _), frame in zip(early.exposures, early.blurry, strict=True):
            if name == "stamped":
                writer.writeFrame(dv.Frame(start, np.ascontiguousarray(frame[..., ::-1])))
        del writer
    assert_is_the_clip(opened("camera/stamped.aedat4", exposure=48_000, timestamp="start"), early)
    write_times(early)
    assert_is_the_clip(opened("camera/bare.aedat4"), early)


def write_times(clip):
    Path("camera/exposures.csv").write_text("".join(f"{a},{b}\n" for a, b in clip.exposures))


@pytest.mark.parametrize(
    "header", ["% evt 2.1\n% geometry 56x40", "% format EVT21;height=40;width=56"]
)
def test_evt21(early, header):
    e = early.events
    t, x, y, p = (a.astype("u8") for a in (e.t, e.x, e.y, e.p > 0))
    body = p << 60 | (t & 63) << 54 | (x // 32 * 32) << 43 | y << 32 | np.uint64(1) << x % 32
    words = np.column_stack([8 << 60 | (t >> 6) << 32, body]).astype("<u8")
    path = Path("camera/recording.raw")
    path.write_bytes(f"{header}\n% end\n".encode() + words.tobytes())
    write_times(early)
    assert_is_the_clip(opened("camera"), early)
    path.write_bytes(
        f"{header}\n% end\n".encode() + words.view("<u4").reshape(-1, 2)[:, ::-1].tobytes()
    )
    with pytest.raises(
        UserError, match=r"EVT2\.1 in the IMX636's word order.*metavision_file_to_dat"
    ):
        opened("camera")


def test_prophesees_hdf5(early, monkeypatch):
    e, edges = (
        early.events,
        [(p, t, 0) for pair in early.exposures for t, p in zip(pair, (1, 0), strict=True)],
    )
    records = np.rec.fromarrays([e.x, e.y, e.p > 0, e.t], formats="u2,u2,i2,i8", names="x,y,p,t")
    with h5py.File("camera/recording.hdf5", "w") as file:
        file["CD/events"] = records
        file["EXT_TRIGGER/events"] = np.array(edges, [("p", "i2"), ("t", "i8"), ("id", "i2")])
    assert_is_the_clip(opened("camera"), early)
    with h5py.File("camera/recording.hdf5", "w") as file:
        packed = {"chunks": True, "compression": 0x8ECF, "allow_unknown_filter": True}
        file.create_dataset("CD/events", (9,), records.dtype, **packed).id.write_direct_chunk(
            (0,), b"\0"
        )
    failing = Mock(**{"load_events.side_effect": OSError("a damaged chunk")})
    monkeypatch.setitem(sys.modules, "evlib", failing)
    with pytest.raises(UserError, match=r"is Prophesee's compressed HDF5, and evlib .*Convert it"):
        opened("camera")
    monkeypatch.setitem(sys.modules, "evlib", None)
    with pytest.raises(UserError, match=r"compressed HDF5, needs the evlib extra.*Convert it"):
        opened("camera")


def write_bag(clip, version, packets=None, cameras=("/dvs",), encoding="bgr8"):
    """As the DAVIS driver records; or with `packets`, as the Metavision driver does."""
    store = get_typestore(Stores.ROS1_NOETIC if version == 1 else Stores.ROS2_HUMBLE)
    for name, text in DEFINITIONS.items():
        store.register(get_types_from_msg(text, name))
    kinds = {name.rpartition("/")[2]: kind for name, kind in store.types.items()}

    def time(us):
        return store.types["builtin_interfaces/msg/Time"](
            1_700_000_000 + us // 10**6, us % 10**6 * 1000
        )

    def header(us):
        return kinds["Header"](*[0] * (version == 1), time(us), "")

    messages = []
    if packets:
        for k, part in enumerate(np.array_split(np.frombuffer(packets[1], "<u2"), 9)):
            packet = (
                header(int(clip.events.t[0]) + k),
                40,
                56,
                k,
                0,
                packets[0],
                False,
                part.view("u1"),
            )
            messages.append((k, "events", kinds["EventPacket"](*packet)))
    for k, (start, end) in enumerate(clip.exposures):
        rows = zip(*(getattr(clip.exposure_events(k), f).tolist() for f in "txyp"), strict=True)
        events = [kinds["Event"](x, y, time(t), p > 0) for t, x, y, p in rows]
        messages += [(end, "events", kinds["EventArray"](header(end), 40, 56, events))] * (
            not packets
        )
        pixels = np.pad(clip.blurry[k][..., ::-1].reshape(40, -1), ((0, 0), (0, 4))).ravel()
        image = kinds["Image"](
            header((start + end) // 2), 40, 56, encoding, 0, pixels.size // 40, pixels
        )
        messages += [(end, "image_raw", image), (end, "rendering", image)]
        messages.append((end + 1, "exposure", kinds["Int32"](end - start)))
    path = Path("run.bag" if version == 1 else "run")
    serialise = store.serialize_ros1 if version == 1 else store.serialize_cdr
    with rosbag1.Writer(path) if version == 1 else rosbag2.Writer(path, version=9) as bag:
        topics = {}
        for (us, name, message), camera in itertools.product(messages, cameras):
            if (topic := f"{camera}/{name}") not in topics:
                topics[topic] = bag.add_connection(topic, message.__msgtype__, typestore=store)
            bag.write(topics[topic], 10**18 + us * 1000, serialise(message, message.__msgtype__))
    return path


@pytest.mark.parametrize(("version", "packed"), [(1, False), (2, False), (2, True)])
def test_ros_bags(early, version, packed):
    write_raw(early, 3, edges=())
    words = Path("camera/recording.raw").read_bytes().removeprefix(b"% evt 3.0\n")
    recording = opened(write_bag(early, version, packed and ("evt3", words)))
    np.testing.assert_allclose(
        (np.array(recording.exposures) - 1.7e9) * 1e6, early.exposures, atol=1
    )
    assert (np.array([recording.frame(k) for k in range(4)]) == early.blurry).all()
    exported = opened("run.bag" if version == 1 else "run", frames="camera/frames")
    assert exported.exposures == recording.exposures
    events = recording.events.between(0, 2e9)
    assert_same_events(events, early.events, times=False)
    np.testing.assert_allclose((events.t - 1.7e9) * 1e6, early.events.t, atol=1)


def test_a_bags_colour_mosaic_is_developed(early):
    mosaic = np.tile(np.uint8([[200, 100], [100, 50]]), (20, 28))[..., None]
    path = write_bag(early._replace(blurry=[mosaic] * 4), 1, encoding="bayer_rggb8")
    assert (opened(path).frame(0) == (200, 100, 50)).all()


def test_a_bag_with_two_cameras_or_an_unknown_encoding(early):
    path = write_bag(early, 1, cameras=("/left", "/right"))
    with pytest.raises(
        UserError, match=r"/left/events, /right/events\. Choose one with --event-topic"
    ):
        opened(path)
    assert len(opened(path, event_topic="/right/events")) == 4
    path, e = write_bag(early, 2, ("libcaer", b"00")), early.events
    with pytest.raises(UserError, match=r"encoding libcaer; only evt3 is read.*--events FILE"):
        opened(path)
    np.savez("decoded.npz", t=1.7e9 + e.t / 1e6, x=e.x, y=e.y, p=e.p)
    assert_same_events(opened(path, events="decoded.npz").events.between(0, 2e9), e, times=False)


@pytest.mark.parametrize("form", ["older name", "no storage name", "idl"])
def test_a_bags_trigger_edges_give_the_exposures(early, form):
    write_raw(early, 3)
    words = np.frombuffer(Path("camera/recording.raw").read_bytes()[10:], "u1")
    package, name = ("array", "EventArray") if form == "older name" else ("camera", "EventPacket")
    kind, store = f"event_{package}_msgs/msg/{name}", get_typestore(Stores.LATEST)
    store.register(get_types_from_msg(DEFINITIONS[kind], kind))
    stamp = store.types["builtin_interfaces/msg/Time"](5, 0)
    header = store.types["std_msgs/msg/Header"](stamp, "")
    packet = store.types[kind](header, 40, 56, 0, 0, "evt3", False, words)
    schema = {"typestore": store}
    if form == "idl":
        structs = {
            kind: "std_msgs::msg::Header header; uint32 height; uint32 width; uint64 seq; uint64 "
            "time_base; string encoding; boolean is_bigendian; sequence<uint8> events;",
            "std_msgs/msg/Header": "builtin_interfaces::msg::Time stamp; string frame_id;",
            "builtin_interfaces/msg/Time": "int32 sec; uint32 nanosec;",
        }
        layout = '{}\nIDL: {}\n#include "a.idl"\nmodule {} {{module {} {{struct {} {{{}}};}};}};\n'
        texts = (layout.format("=" * 80, n, *n.split("/"), text) for n, text in structs.items())
        schema = {"msgdef": "".join(texts), "rihs01": store.hash_rihs01(kind)}
    with rosbag2.Writer(Path("run"), version=9) as bag:
        for topic in ("/camera/events", "/camera/trigger"):
            bag.write(
                bag.add_connection(topic, kind, **schema), 1, store.serialize_cdr(packet, kind)
            )
    if form == "no storage name":
        Path("run/metadata.yaml").write_text(
            Path("run/metadata.yaml").read_text().replace("sqlite3", '""')
        )
    recording = opened("run", frames="camera/frames")
    expected = (np.array(early.exposures) - early.events.t[0]) / 1e6 + 5
    np.testing.assert_allclose(recording.exposures, expected, atol=1e-9)
    assert_same_events(recording.events.between(0, 9), early.events, times=False)


def test_an_option_of_another_camera_is_not_ignored(plain, refused):
    command = ["deblur", plain, "-o", "out"]
    assert "--trigger-channel cannot apply" in refused(*command, "--trigger-channel", 1)


def test_a_missing_extra_is_named(early, monkeypatch, refused):
    write_raw(early, 2)
    monkeypatch.setitem(sys.modules, "faery", None)
    assert "cameras extra" in refused("deblur", "camera", "-o", "out")
