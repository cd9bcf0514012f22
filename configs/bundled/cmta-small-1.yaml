# Stage 1 of `scripts/rebuild-weights cmta-small`: photographs and many sensors. It needs a GPU.
base: ../cmta/small.yaml
model:
  kaiming: true
data:
  simulated:
    seed: 5
    photos: datasets/photos
    val_scenes: 16
    size: [112, 112]
    blur: [1, 40]
    threshold: [0.04, 0.9]
    threshold_sigma: 0.015
    noise: 0.5
    grey: 0.3
    still: 0.02
    objects: 0.1
    specks: 0.08
    vivid: 0.1
    procedural: 0.2
    defocus: 0.5
    imperfect: 0.6
    mismatch: 0.25
    latency: 0.03
    event_blur: 0.6
train:
  steps: 8000
  batch: 24
  crop: 96
  pool: {scenes: 512, reuse: 12}
  clip_lengths: [3, 1, 1, 1, 1, 1, 1, 1]
  lr: 2e-3
  final_lr: 5e-4
  weight_decay: 0.04
  warmup: 200
  save_every: 2000
  validate_every: 4000
  compile: graphs
loss:
  terms:  # small bright things are few pixels, but most of a frame's squared error
    - {name: "evdeblur.losses.pixel:Pixel", kind: rmse}
