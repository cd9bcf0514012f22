"""Writes one moving scene in each dataset's own format, with its types and compression."""

from functools import cache

import cv2
import h5py
import hdf5plugin
import numpy as np
import scipy.ndimage
import yaml
from helpers import EPOCH, save_image

from evdeblur.data.events.arrays import Events
from evdeblur.data.io.images import to_grey
from evdeblur.data.simulation.esim import EventCamera, Sensor
from evdeblur.data.simulation.photos import photograph

# The calibration of one DSEC sequence (Gehrig et al., 2021): rotation vectors, and metres.
DSEC_POSES = {
    "T_10": ([-0.00462564, 0.02189045, -0.00992007], [-0.044108, 0.0009336, -0.0121662]),
    "T_21": ([-0.00682552, -0.00002621, 0.01753147], [-0.5091169, -0.0021378, 0.006182]),
    "T_32": ([0.01435073, 0.01915626, 0.0031213], [-0.04568, -0.0009444, 0.0144366]),
    "R_rect0": ([0.00136675, 0.00914328, 0.0030809], None),
    "R_rect1": ([-0.00346597, -0.0121764, 0.01326985], None),
    "R_rect2": ([0.00346595, -0.01213467, -0.00421992], None),
    "R_rect3": ([-0.00136681, -0.03172521, -0.0078594], None),
}


def rotation(vector):
    return cv2.Rodrigues(np.array(vector, float))[0]


def dsec_calibration(ideal_size=None):
    """The real one; or with `ideal_size`, parallel cameras whose frames have twice that size."""
    event, frame = (
        [583.30812, 583.30812, 336.83414, 220.91131],
        [1150.82495, 1150.82495, 724.41214, 569.1058],
    )
    raw, distortion = (
        [555.5678, 555.66639, 321.01082, 224.74431],
        [-0.109096, 0.2684606, 0.0004218, -0.008122],
    )
    size, frame_size, poses = [640, 480], [1440, 1080], DSEC_POSES
    if ideal_size:
        event, frame, distortion = [50, 50, 20, 15], [100, 100, 40.5, 30.5], [0, 0, 0, 0]
        raw, size, frame_size = (
            [50, 50, 20, 15],
            list(ideal_size[::-1]),
            [2 * n for n in ideal_size[::-1]],
        )
        poses = {
            name: ([0, 0, 0], shift and [shift[0], 0, 0]) for name, (_, shift) in poses.items()
        }
    extrinsics = {}
    for name, (vector, shift) in poses.items():
        matrix = rotation(vector)
        if shift:
            matrix = np.vstack([np.column_stack([matrix, shift]), [0, 0, 0, 1]])
        extrinsics[name] = matrix.tolist()
    q = [[1, 0, 0, -frame[2]], [0, 1, 0, -frame[3]], [0, 0, 0, frame[0]], [0, 0, 1.9640233, 0]]
    return {
        "intrinsics": {
            "camRect0": {"camera_matrix": event, "resolution": size},
            "camRect1": {"camera_matrix": frame, "resolution": frame_size},
            "cam3": {"camera_matrix": raw, "distortion_coeffs": distortion, "resolution": size},
        },
        "extrinsics": extrinsics,
        "disparity_to_depth": {"cams_12": q},
    }


def write_yaml(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(content))
    return path


def hdf5(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return h5py.File(path, "w")


def npz(path, **arrays):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savez_compressed(path, **arrays)


def pixel_map(size, shift=0):
    """A rectification that moves events `shift` pixels to the right."""
    rows, columns = np.indices(size, np.float32)
    return np.dstack([columns + shift, rows])


def pieces(clip, index, count):
    """An exposure's events in equal intervals."""
    (start, end), events = clip.exposures[index], clip.exposure_events(index)
    which = ((events.t - start) * count // (end - start)).clip(max=count - 1)
    return [events[which == k] for k in range(count)]


def gopro(root, split, clip):
    e = clip.events
    with hdf5(root / split / f"GOPR0384_11_0{len(split)}.h5") as file:
        file.attrs.update(
            sensor_resolution=clip.blurry[0].shape[:2], num_events=len(e), num_imgs=len(clip.blurry)
        )
        for name, values in {"xs": e.x, "ys": e.y, "ts": e.t / 1e6, "ps": e.p > 0}.items():
            file.create_dataset(f"events/{name}", data=values, chunks=True, maxshape=(None,))
        for k, (start, end) in enumerate(clip.exposures):
            for group, image in (("images", clip.blurry[k]), ("sharp_images", clip.sharp[k][3])):
                file[f"{group}/image{k:09d}"] = image[..., ::-1]
                file[f"{group}/image{k:09d}"].attrs["timestamp"] = (start + end) / 2e6


def _highrev_events(path, e):
    npz(
        path,
        x=e.y[:, None],
        y=e.x[:, None],
        timestamp=e.t[:, None],
        polarity=(e.p > 0)[:, None].astype("u1"),
    )


_OUTSIDE = Events.of([EPOCH], [0], [0], [1])  # an event that belongs to no exposure


def highrev_refid(root, split, clip):
    folder = root / "UND_11_1" / split / f"zürich {split}"
    for k, blurry in enumerate(clip.blurry):
        save_image(folder / "blur" / f"{12 * k + 5:08d}_0.png", blurry)
        for j, events in enumerate([*pieces(clip, k, 10), _OUTSIDE, _OUTSIDE]):
            save_image(folder / "gt" / f"{12 * k + j:08d}.png", clip.sharp[k][3 if j == 5 else 0])
            _highrev_events(folder / "event" / f"{12 * k + j:08d}.npz", events)


def highrev_ntire(root, split, clip):
    folder = root / ("val" if split == "test" else split)
    for k, blurry in enumerate(clip.blurry):
        name = f"my_{split}_{12 * k + 17:05d}"
        save_image(folder / "blur" / f"{name}.png", blurry)
        save_image(folder / "sharp" / f"{name}.png", clip.sharp[k][3])
        for j, events in enumerate([*pieces(clip, k, 10), _OUTSIDE]):
            _highrev_events(folder / "event" / f"{name}_{j:02d}.npz", events)


def evrb(root, split, clip, store=None):
    folder = root / split / "00000"
    for k, blurry in enumerate(clip.blurry):
        save_image(folder / "blur_processed" / f"{k:05d}.png", blurry)
        save_image(folder / "gt_processed" / f"{k:05d}.png", clip.sharp[k][3])
        e = clip.exposure_events(k)
        if store is None:
            npz(folder / "events" / f"{k:05d}.npz", xs=e.x, ys=e.y, ts=e.t, ps=e.p)
        else:
            name, data = store(k, e)
            npz(folder / name / f"{k:05d}.npz", data=data)


def authors(root, split, clip, kind="steic"):
    line, size = f"{kind}/sidewalk_{split}/clips", clip.blurry[0].shape[:2]
    folder = root / line
    for k, blurry in enumerate(clip.blurry):
        save_image(folder / "blurry" / f"{6 * k:05d}.png", blurry)
        save_image(folder / "disps" / f"{6 * k + 3:05d}.png", np.full(size, 1000, "u2"))
        for j, sharp in enumerate(clip.sharp[k]):
            save_image(folder / "sharps" / f"{6 * k + j:05d}.png", sharp)
        for j, e in enumerate(pieces(clip, k, 6)):
            with hdf5(folder / "events" / f"{6 * k + j:05d}.h5") as file:
                file.update(
                    {
                        "events/x": e.x,
                        "events/y": e.y,
                        "events/t": e.t,
                        "events/p": (e.p > 0).astype("u1"),
                    }
                )
    if kind == "steic":
        np.save(folder / "events" / "rect_map.npy", pixel_map(size))
    elif kind == "dsec":
        write_yaml(folder.parent / "calibration" / "cam_to_cam.yaml", dsec_calibration(size))
    else:
        mvsec_calibration(root / kind, size, shift=0)
    (root / ("train.txt" if split == "train" else "eval.txt")).write_text(f"{line}\r\n\r\n")


@cache
def footage(top, grey=False):
    """A pan of 2 px a frame: 14 real frames, all 8x as many, their times, and the events."""
    photo = (photograph("astronaut.png", False) * 255).round().astype("u1")
    fine = [
        cv2.getRectSubPix(photo, (56, 40), (200.5 + k / 4, top + 0.5)) for k in range(13 * 8 + 1)
    ]
    fine = [frame[..., 1:2] for frame in fine] if grey else fine
    camera = EventCamera(Sensor(), (40, 56), np.random.default_rng(0))
    e = camera.watch(to_grey(np.array(fine)), np.arange(len(fine)) * 6250)
    times = [EPOCH + 50_000 * k for k in range(14)]
    return fine, times, Events(EPOCH + e.t.astype(np.int64), e.x, e.y, e.p)


def dsec(root, name, frames, times, events, layout):
    """The right camera sees `events`; the left one sees them with the opposite polarity."""
    size = frames[0].shape[:2]

    def place(merged, downloaded):
        if layout == "merged":
            return root / name / merged
        if layout == "four roots":
            return root / f"train_{merged.split('/')[0]}" / name / merged
        return root / name / f"{name}_{downloaded}"

    write_yaml(place("calibration", "calibration") / "cam_to_cam.yaml", dsec_calibration(size))
    for k, frame in enumerate(frames):
        save_image(
            place("images/left/rectified", "images_rectified_left") / f"{k:06d}.png",
            frame.repeat(2, 0).repeat(2, 1),
        )
        if k % 2 == 0:
            disparity = np.full((2 * size[0], 2 * size[1]), (4 + k) * 256, "u2")
            disparity[:10] = 0
            save_image(place("disparity/image", "disparity_image") / f"{k:06d}.png", disparity)
    place("images/timestamps.txt", "image_timestamps.txt").write_text(
        "".join(f"{t}\n" for t in times)
    )
    offset = times[0] - 12_345
    t = (events.t - offset).astype("u4")
    for side, brighter in (("right", events.p > 0), ("left", events.p < 0)):
        folder = place(f"events/{side}", f"events_{side}")
        with hdf5(folder / "events.h5") as file:
            for field, values in {
                "x": events.x.astype("u2"),
                "y": events.y.astype("u2"),
                "t": t,
                "p": brighter.astype("u1"),
            }.items():
                file.create_dataset(f"events/{field}", data=values, **hdf5plugin.Blosc("zstd"))
            file["ms_to_idx"] = np.searchsorted(t, np.arange(0, t[-1] + 1, 1000)).astype("u8")
            file["t_offset"] = offset
        with hdf5(folder / "rectify_map.h5") as file:
            file["rectify_map"] = pixel_map(size, 1)


def mvsec_calibration(root, size, shift=1, left=None):
    """Without `left`, a lens so long that rectifying changes nothing."""
    projection = [[1e5, 0, 20, 0], [0, 1e5, 15, 0], [0, 0, 1, 0]]
    left = left or {
        "intrinsics": [1e5, 1e5, 20, 15],
        "distortion_coeffs": [0, 0, 0, 0],
        "rectification_matrix": np.eye(3).tolist(),
        "projection_matrix": projection,
    }
    right = {"projection_matrix": [[1e5, 0, 20, -19.941772], *projection[1:]]}
    folder = root / "indoor_flying_calib"
    write_yaml(
        folder / "camchain-imucam-indoor_flying.yaml",
        {"cam0": left | {"resolution": list(size[::-1])}, "cam1": right},
    )
    for axis, plane in zip("xy", pixel_map(size, shift).transpose(2, 0, 1), strict=True):
        np.savetxt(folder / f"indoor_flying_right_{axis}_map.txt", plane)


def mvsec(root, name, frames, times, events):
    size, seconds = frames[0].shape[:2], np.array(times) / 1e6
    mvsec_calibration(root, size)
    table = np.column_stack([events.x, events.y, events.t / 1e6, events.p]).astype("f8")
    with hdf5(root / f"{name}_data.hdf5") as file:
        for side, images, rows in (("left", frames, table[:5]), ("right", frames[::-1], table)):
            file.create_dataset(
                f"davis/{side}/image_raw", data=np.array(images)[..., 0], compression="lzf"
            )
            file[f"davis/{side}/image_raw_ts"] = seconds
            file[f"davis/{side}/events"] = rows
    depth = np.ones((len(times), *size), "f4") * np.arange(1, len(times) + 1)[:, None, None]
    depth[:, :5] = np.nan
    with hdf5(root / f"{name}_gt.hdf5") as file:
        file["davis/left/depth_image_rect"] = depth[1:].astype("f4")  # it starts a frame later
        file["davis/left/depth_image_rect_ts"] = seconds[1:] + 0.001


def reblur(root, split, clip):
    """Its frames and its sensor have two rows more than count."""
    e, height = clip.events, len(clip.blurry[0])
    spare = Events(e.t[::50], e.x[::50], e.y[::50] % 2 + height, e.p[::50])
    e = Events.join([e, spare]).sorted()
    with hdf5(root / split / "1-3-circle.h5") as file:
        for name, values in {"xs": e.x, "ys": e.y, "ts": e.t, "ps": e.p > 0}.items():
            file[f"events/{name}"] = values
        for k, (start, end) in enumerate(clip.exposures):
            for group, image in (("images", clip.blurry[k]), ("sharp_images", clip.sharp[k][3])):
                file[key := f"{group}/image{k:09d}"] = np.vstack([image, image[:2]])[..., ::-1]
                file[key].attrs.update(timestamp=end, exposure_start=start, exposure_end=end)


def slow_scer(events, start, end, size):
    """EFNet's six sums and its mask, one event at a time."""
    sums = np.zeros((6, *size), np.float32)
    for t, x, y, p in zip(events.t, events.x, events.y, events.p, strict=True):
        sixths = 6 * (t - start) / (end - start)
        for k in range(3):
            sums[k, y, x] -= p * (k <= sixths < 3)
            sums[3 + k, y, x] += p * (sixths >= 3 and (sixths < 4 + k or k == 2))
    grown = scipy.ndimage.binary_dilation(sums.any(0), np.ones((3, 3)))
    return sums, scipy.ndimage.binary_erosion(grown, np.ones((3, 3)), border_value=1)


def scer(root, split, clip, middle=False):
    with hdf5(root / split / f"1-3-{split}.h5") as file:
        for k, exposure in enumerate(clip.exposures):
            sums, mask = slow_scer(clip.exposure_events(k), *exposure, clip.blurry[0].shape[:2])
            file[f"voxels/voxel{k:09d}"] = np.insert(sums, 3, 0, 0) if middle else sums
            file[f"masks/mask{k:09d}"] = mask[None] * np.uint8(255)
            for group, image in (("images", clip.blurry[k]), ("sharp_images", clip.sharp[k][3])):
                file[f"{group}/image{k:09d}"] = image[..., ::-1].transpose(2, 0, 1)
