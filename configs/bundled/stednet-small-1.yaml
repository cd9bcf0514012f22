# Stage 1 of `scripts/rebuild-weights stednet-small`.
model:
  name: stednet
  matching: true
  keep_still: true
  max_disparity: 64
  disp_width: 4
  width: 32
  stages: 2
  groups: 2
  rdb_layers: 3
  rdb_growth: 16
  up_width: 16
events:
  intervals: 1
  bins: 13
  limit: 64
data:
  name: simulated
  simulated:
    frames: 1
    train_scenes: 20000
    val_scenes: 8
    test_scenes: 24
    size: [40, 176]
    test_size: [128, 320]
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
  steps: 8500
  batch: 2
  optimizer: muon
  lr: 2.5e-3
  weight_decay: 0.02
  schedule: linear
  warmup: 50
  clip_norm: 0.5
  save_every: 250
  validate_every: 1000
loss:
  pixel: l1
  tv: 0.0005
test:
  edi_threshold: auto
