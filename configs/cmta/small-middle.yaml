# A narrow CMTA with `merge`, on scenes with every sensor fault.
base: small.yaml
seed: 0
model: {neighbours: 1, recolour: false, log_residual: false}
data:
  simulated:
    seed: 1
    train_scenes: 20000
    size: [48, 48]
    frames: 5
    blur: [1, 26]
    threshold: [0.1, 0.6]
    brightness: [0.2, 1.15]
    noise: 0.6
    frame_noise: 0.03
    grey: 0.25
    objects: 0.08
    highlights: 0.06
    vivid: 0
    linear: 0.08
    defocus: 0.6
    colour_blur: 0
    imperfect: 0.5
    event_blur: 0.7
    coarse: 0.04
train:
  steps: 9000
  batch: 4
  crop: 48
  clip_lengths: [3, 1, 1, 1]
  lr: 1.5e-3
  final_lr: 3.75e-4
  validate_every: 3000
