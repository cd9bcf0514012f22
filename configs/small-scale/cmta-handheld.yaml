# A narrow CMTA with the paper's blocks and three frames, on streets that a handheld camera films.
# ECITFA needs this many steps to learn.
base: ../demo.yaml
model:
  neighbours: 1
  align_blocks: [1, 2, 3]
  query_residual: false
  kaiming: true
data:
  simulated:
    layout: street
    handheld: 1
    train_scenes: 4000
    val_scenes: 0
    test_scenes: 24
    size: [40, 40]
    test_size: [96, 128]
    frames: 10
    blur: [2, 6]
    threshold: [0.25, 0.4]
    still: 0
    procedural: 0.5
train:
  steps: 10000
  lr: 2e-3
  weight_decay: 0.05
  clip_lengths: []
  watch_frames: 0
  save_every: 1000
  pool: {scenes: 48, reuse: 3}
