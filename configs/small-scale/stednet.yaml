# A narrow St-EDNet with the paper's DispNet, on flat layers at random depths.
model:
  name: stednet
  max_disparity: 16
  disp_width: 4
  width: 24
  stages: 2
  groups: 2
  rdb_layers: 3
  rdb_growth: 16
  up_width: 16
events:
  intervals: 1
  bins: 13
data:
  name: simulated
  simulated:
    frames: 1
    train_scenes: 4000
    val_scenes: 0
    test_scenes: 32
    size: [24, 80]
    test_size: [96, 192]
    blur: [4, 14]
    disparity: [0, 16]
    procedural: 0.5
train:
  steps: 1000
  batch: 4
  optimizer: muon
  lr: 4e-3
  schedule: linear
  warmup: 20
  clip_norm: 0.5
  watch_frames: 0
  save_every: 1000
  validate_every: 500
loss:
  pixel: l1
  tv: 0.0005
test:
  edi_threshold: auto
