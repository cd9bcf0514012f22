# Stage 3 of `scripts/rebuild-weights cmta-small`.
base: cmta-2.yaml
seed: 1
model:
  neighbours: 0  # at this size, the merge gains from the neighbours and ECITFA does not
  log_residual: true
data:
  simulated:
    seed: 2
    train_scenes: 40000
    size: [64, 64]
    frames: 3
    blur: [1, 28]
    threshold: [0.1, 0.55]
    brightness: [0.25, 1.25]
    noise: 0.4
    frame_noise: 0.02
    grey: 0.2
    vivid: 0.4
    objects: 0.05
    highlights: 0.04
    linear: 0.04
    defocus: 0.3
    imperfect: 0.45
    event_blur: 0.5
    coarse: 0.02
train:
  steps: 14000
  batch: 2
  crop: 64
  clip_lengths: [3, 1, 1, 1, 1, 1, 1, 1, 1, 1]
  lr: 1e-3
  final_lr: 0
  validate_every: 3500
