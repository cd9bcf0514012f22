# CMTA-5 at full size on the embedded scenes, with no download. `train.init` takes the result into
# cmta/gopro. It takes an estimated 15 minutes of one H100 with 16 cores.
# Add data.simulated.photos=DIR if you have photographs.
base: gopro.yaml
model:
  kaiming: true
data:
  name: simulated
  simulated:
    train_scenes: 100000
    val_scenes: 16
    test_scenes: 32
    size: [144, 144]
    blur: [1, 40]
    threshold: [0.05, 0.7]
    threshold_sigma: 0.015
    brightness: [0.25, 1.25]
    noise: 0.5
    hot_pixels: 0.002
    frame_noise: 0.02
    grey: 0.2
    still: 0.02
    swing: 0.35
    objects: 0.08
    specks: 0.08
    highlights: 0.04
    vivid: 0.2
    procedural: 0.45
    defocus: 0.5
    gap: [0.02, 1.5]
    imperfect: 0.5
    mismatch: 0.2
    latency: 0.02
    refractory: 0.02
    leak: 0.06
train:
  steps: 12000
  batch: 8
  crop: 128
  pool: {scenes: 256, reuse: 5}
  optimizer: muon
  lr: 7e-4
  weight_decay: 0.05
  schedule: linear
  warmup: 200
  validate_every: 2000
