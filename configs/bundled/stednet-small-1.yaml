# Stage 1 of `scripts/rebuild-weights stednet-small`.
base: ../demo-stereo.yaml
model:
  max_disparity: 64
  width: 32
  keep_still: true
events:
  limit: 64
data:
  simulated:
    layout: layers
    test_size: [128, 320]
    train_scenes: 20000
    val_scenes: 8
    size: [40, 176]
    blur: [1, 24]
    disparity: [0, 64]
    threshold: [0.1, 0.42]
    brightness: [0.25, 1.15]
    noise: 0.5
    hot_pixels: 0.002
    frame_noise: 0.03
    grey: 0.2
    still: 0.03
    imperfect: 0.45
train:
  pool: null
  steps: 8500
  batch: 2
  lr: 2.5e-3
  weight_decay: 0.02
  warmup: 50
  validate_every: 1000
