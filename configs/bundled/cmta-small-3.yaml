# Stage 3 of `scripts/rebuild-weights cmta-small`: more and faster things before a still camera.
base: cmta-small-2.yaml
seed: 6
data:
  simulated:
    seed: 7
    val_scenes: 0
    size: [72, 72]
    blur: [1, 30]
    threshold: [0.07, 0.8]
    objects: 0.25
    specks: 0.06
    object_speed: 2.5
    procedural: 0.3
train:
  steps: 5000
  batch: 4
  crop: 72
  pool: {scenes: 256, reuse: 3}
  clip_lengths: [3, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]
  lr: 1.5e-4
  watch_frames: 0
  compile: false
