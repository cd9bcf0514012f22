# Stage 6 of `scripts/rebuild-weights cmta-small`: many photographs, and a wide range of sensors.
base: cmta-5.yaml
seed: 4
data:
  simulated:
    seed: 5
    photos: datasets/photos
    val_scenes: 24
    blur: [1, 40]
    threshold: [0.05, 0.85]
    threshold_sigma: 0.015
    noise: 0.5
    grey: 0.3
    still: 0.02
    objects: 0.08
    specks: 0.08
    vivid: 0.1
    procedural: 0.2
    defocus: 0.5
    imperfect: 0.65
    mismatch: 0.25
    latency: 0.03
    event_blur: 0.6
train:
  steps: 7000
  batch: 3
  clip_lengths: [3, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]
  lr: 6e-4
  validate_every: 3500
