# Stage 1 of `scripts/rebuild-weights cmta-small`.
base: ../demo.yaml
model:
  widths: [16, 32, 48]
  encoder_blocks: [1, 2, 2]
  decoder_blocks: [1, 2, 2]
  heads: [1, 2, 2]
events:
  limit: 64
data:
  simulated:
    train_scenes: 20000
    val_scenes: 8
    size: [56, 56]
    blur: [1, 28]
    threshold: [0.1, 0.42]
    brightness: [0.2, 1.15]
    noise: 0.8
    hot_pixels: 0.002
    frame_noise: 0.03
    grey: 0.25
    still: 0.04
    imperfect: 0.55
train:
  steps: 6000
  clip_lengths: [1, 1, 3, 1, 1, 5]
  lr: 2.5e-3
  weight_decay: 0.02
  warmup: 50
  save_every: 250
  validate_every: 1000
