# Stage 2 of `scripts/rebuild-weights stednet-small`.
base: stednet-small-1.yaml
model:
  subpixel: true
data:
  simulated:
    seed: 1
    blur: [2, 22]
    threshold: [0.1, 0.5]
    brightness: [0.3, 1.15]
    swing: 0.25
    highlights: 0.04
    linear: 0.05
    procedural: 0.6
    lead: [0.1, 0.4]
    mismatch: 0.15
    latency: 0.015
    refractory: 0.015
    leak: 0.05
train:
  steps: 5000
  crop: [40, 176]  # the scenes' size; it keeps fine-tuning on whole frames quick
  lr: 1.5e-3
  final_lr: 2.5e-4
  validate_every: 2000
