"""What makes a plain scene lifelike: other motion, textures and light, and a sensor's faults.

Each is off by default, and each has its own random numbers, so that one setting changes one thing.
"""

import math
from dataclasses import replace

import numpy as np

from .layers import Layer, Motion
from .leaves import draw_leaves
from .settings import SceneSettings
from .staging import Setup, draw_mask

_BRIGHTEST = 4  # times white


def vary(
    setup: Setup,
    settings: SceneSettings,
    split: str,
    size: tuple[int, int],
    rng: np.random.Generator,
) -> Setup:
    texture, motion, light, lens, sensor, colour, lamp = rng.spawn(7)
    setup = setup._replace(
        layers=[
            replace(layer, photo=draw_leaves(split, texture))
            if texture.random() < settings.procedural
            else layer
            for layer in setup.layers
        ],
        linear=lens.random() < settings.linear,
        defocus=settings.defocus * max(lens.uniform(-0.5, 1), 0),
        colour_blur=settings.colour_blur * lens.random(),
    )
    if colour.random() < settings.vivid:
        setup = setup._replace(layers=[_saturated(layer, colour) for layer in setup.layers])
    kind = motion.random()
    if kind < settings.swing:
        setup = _swinging(setup, size, motion)
    elif kind < settings.swing + settings.objects:
        setup = _on_a_tripod(setup, size, motion)
    elif kind < settings.swing + settings.objects + settings.specks:
        setup = _with_specks(_on_a_tripod(setup, size, motion), motion)
    if lamp.random() < settings.flicker:
        swing = lamp.uniform(0.05, 0.5), 0.4 * 12 ** lamp.random(), lamp.uniform(0, 2 * np.pi)
        setup = setup._replace(flicker=swing)
    if light.random() < settings.highlights:
        setup = _with_highlights(setup, size, light)
    return _with_faults(setup, settings, sensor) if setup.imperfect else setup


def _saturated(layer: Layer, rng: np.random.Generator) -> Layer:
    strength, tint = rng.uniform(1, 2.2), np.exp(rng.normal(0, 0.3, (3, 1)))
    mix = (strength * np.eye(3) + (1 - strength) / 3) @ layer.colour[:, :3]
    return replace(layer, colour=np.column_stack([tint / tint.mean() * mix, layer.colour[:, 3]]))


def _swinging(setup: Setup, size: tuple[int, int], rng: np.random.Generator) -> Setup:
    """The hand moves all layers; a layer's own motion is left as a little parallax."""
    shake = Motion.draw_swing(setup.speed, max(size), rng)
    layers = []
    for depth, layer in enumerate(setup.layers):
        own = Motion.draw(0.3 * setup.speed * rng.random() ** 2 if depth else 0, max(size), rng)
        layers.append(replace(layer, motions=(shake, own)))
    return setup._replace(layers=layers)


def _on_a_tripod(setup: Setup, size: tuple[int, int], rng: np.random.Generator) -> Setup:
    layers = [replace(setup.layers[0], motions=())]
    for layer in setup.layers[1:]:
        mask = layer.mask.copy()
        mask[4:7] *= rng.uniform(0.3, 0.7)
        path = Motion.draw(setup.speed * rng.uniform(0.7, 1.3), max(size), rng)
        layers.append(replace(layer, mask=mask, motions=(path,)))
    return setup._replace(layers=layers, tripod=True)


def _with_specks(setup: Setup, rng: np.random.Generator) -> Setup:
    back, *front = setup.layers
    night = rng.random() < 0.5
    layers = [replace(back, colour=rng.uniform(0.05, 0.4) * back.colour) if night else back]
    for layer in front:
        mask, colour = layer.mask.copy(), layer.colour.copy()
        mask[4:6] = 1.5 * 7 ** rng.random() * np.array([1, rng.uniform(0.4, 1)])
        mask[6] = mask[5] * rng.uniform(0.5, 1)
        colour[:, 3] += night * 0.5 * 6 ** rng.random() * np.exp(rng.normal(0, 0.1, 3))
        layers.append(replace(layer, mask=mask, colour=colour, ceiling=_BRIGHTEST if night else 1))
    return setup._replace(layers=layers)


def _with_highlights(setup: Setup, size: tuple[int, int], rng: np.random.Generator) -> Setup:
    """Overexposes the scene, and sets small lamps into the background."""
    gain = rng.uniform(1, 1.8)
    back, *front = (
        replace(layer, colour=gain * layer.colour, ceiling=_BRIGHTEST) for layer in setup.layers
    )
    mask = draw_mask(size, rng)
    mask[4:6] = rng.uniform(1, 5, 2)
    mask[6] = mask[4:6].min()
    glow = rng.uniform(1, 2.5) * np.exp(rng.normal(0, 0.15, 3))
    lamps: Layer = replace(back, colour=np.column_stack([np.zeros((3, 3)), glow]), mask=mask)
    return setup._replace(layers=[back, lamps, *front])


def _with_faults(setup: Setup, settings: SceneSettings, rng: np.random.Generator) -> Setup:
    def up_to(most: float) -> float:
        return most * max(rng.uniform(-0.4, 1), 0)

    sensor = setup.sensor
    faults = {name: up_to(getattr(settings, name)) for name in ("latency", "refractory", "leak")}
    mismatch = up_to(settings.mismatch) * sensor.threshold
    faults["threshold_sigma"] = math.hypot(sensor.threshold_sigma, mismatch)
    return setup._replace(
        sensor=sensor.model_copy(update=faults),
        event_blur=up_to(settings.event_blur),
        coarse=rng.random() < settings.coarse,
    )
