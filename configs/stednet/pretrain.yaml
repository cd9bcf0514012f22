# St-EDNet at full size on the embedded scenes, with the matching cost and the true disparity, and
# no download. `train.init` takes the result into stednet/dsec, given model.matching=true. It takes
# an estimated 15 minutes of one H100 with 16 cores.
# Add data.simulated.photos=DIR if you have photographs.
base: dsec.yaml
model:
  matching: true
data:
  name: simulated
  simulated:
    train_scenes: 100000
    val_scenes: 16
    test_scenes: 32
    size: [112, 272]
    test_size: [128, 320]
    frames: 1
    blur: [2, 40]
    disparity: [0, 80]
    threshold: [0.05, 0.7]
    threshold_sigma: 0.015
    brightness: [0.25, 1.25]
    noise: 0.5
    hot_pixels: 0.002
    frame_noise: 0.02
    grey: 0.2
    swing: 0.25
    objects: 0.05
    vivid: 0.2
    procedural: 0.45
    imperfect: 0.5
    mismatch: 0.2
    latency: 0.02
    refractory: 0.02
    leak: 0.06
train:
  steps: 10000
  batch: 8
  crop: [96, 256]
  augment: {vflip: true}  # these scenes, unlike a street, have no up and down
  pool: {scenes: 512, reuse: 6}
  optimizer: muon
  lr: 1e-3
  weight_decay: 0.02
  schedule: linear
  milestones: []
  warmup: 200
  clip_norm: 1
  validate_every: 2000
loss:
  perceptual: 0
  disparity: 0.003
test:
  lpips: false
