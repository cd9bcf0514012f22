# The model of the bundled cmta-small, with a recipe for fine-tuning it on a CPU.
base: ../demo.yaml
seed: 3
model:
  neighbours: 0  # at this size, the merge gains from the neighbours and ECITFA does not
  widths: [16, 32, 48]
  encoder_blocks: [1, 2, 4]
  decoder_blocks: [1, 3, 4]
  heads: [1, 2, 2]
  merge: true
  log_residual: true
  recolour: true
events:
  limit: 64
data:
  simulated:
    seed: 4
    train_scenes: 40000
    val_scenes: 8
    test_scenes: 16
    size: [64, 64]
    frames: 3
    blur: [1, 28]
    threshold: [0.12, 0.6]
    brightness: [0.25, 1.25]
    noise: 0.4
    hot_pixels: 0.002
    frame_noise: 0.02
    grey: 0.2
    swing: 0.35
    objects: 0.05
    highlights: 0.04
    vivid: 0.2
    linear: 0.04
    procedural: 0.45
    defocus: 0.3
    colour_blur: 4
    gap: [0.02, 1.5]
    imperfect: 0.45
    lead: [0.1, 0.5]
    mismatch: 0.2
    latency: 0.02
    refractory: 0.02
    leak: 0.06
    event_blur: 0.5
    coarse: 0.02
train:
  steps: 20000
  batch: 2
  crop: 64
  augment: {hflip: true, vflip: true, transpose: true}
  clip_lengths: [3, 1, 1, 1, 1, 1, 1, 1, 1, 1]
  lr: 5e-4
  weight_decay: 0.02
  warmup: 50
  save_every: 250
  validate_every: 5000
