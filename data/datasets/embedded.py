"""`data.name=simulated`: scenes that are made as they are read."""

from dataclasses import replace

from ..recording import Recording
from ..simulation.photos import digest_of_own
from ..simulation.scenes import Scene
from ..simulation.settings import SceneSettings


def load(split: str, simulated: SceneSettings) -> list[Recording]:
    count = getattr(simulated, f"{split}_scenes")
    scenes = [Scene(simulated, split, number).recording() for number in range(count)]
    if simulated.photos is None or split != "train":
        return scenes
    provenance = {"photos": digest_of_own(simulated.photos)}  # a run resumes only on the same
    return [replace(scene, provenance=provenance) for scene in scenes]
