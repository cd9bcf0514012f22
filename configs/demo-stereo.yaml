# A narrow St-EDNet with the matching cost, on simulated drives along a street:
# about three minutes on two cores. It sees no disparity label.
model:
  name: stednet
  matching: true
  max_disparity: 24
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
    layout: street
    size: [32, 96]
    test_size: [128, 192]
    frames: 1
    train_scenes: 10000
    test_scenes: 24
    blur: [6, 12]
    disparity: [0, 24]
train:
  steps: 1500
  batch: 4
  pool: {scenes: 128, reuse: 3}
  optimizer: muon
  lr: 4e-3
  schedule: linear
  warmup: 20
  clip_norm: 0.5
  save_every: 250
  validate_every: 500
loss:
  pixel: l1
  tv: 0.0005
test:
  edi_threshold: auto
