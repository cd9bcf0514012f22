# Stage 2 of `scripts/rebuild-weights cmta-small`.
base: cmta-1.yaml
model:
  neighbours: 1
  merge: true
  encoder_blocks: [1, 2, 4]
  decoder_blocks: [1, 3, 4]
data:
  simulated:
    seed: 1
    test_scenes: 16
    size: [48, 48]
    blur: [1, 26]
    threshold: [0.1, 0.6]
    noise: 0.6
    still: 0.03
    swing: 0.35
    objects: 0.08
    highlights: 0.06
    linear: 0.08
    procedural: 0.45
    defocus: 0.6
    gap: [0.02, 1.5]
    imperfect: 0.5
    lead: [0.1, 0.5]
    mismatch: 0.2
    latency: 0.02
    refractory: 0.02
    leak: 0.06
    event_blur: 0.7
    coarse: 0.04
train:
  steps: 9000
  crop: 48  # the scenes' size; it keeps fine-tuning on whole frames quick
  augment: {hflip: true, vflip: true, transpose: true}
  clip_lengths: [3, 1, 1, 1]
  lr: 1.5e-3
  final_lr: 3.75e-4
  validate_every: 3000
