# Stage 3 of `scripts/rebuild-weights stednet-small`.
base: stednet-small-2.yaml
model:
  deconvolve: true
data:
  simulated:
    seed: 2
    size: [80, 192]
    vivid: 0.3
train:
  steps: 3500
  batch: 1
  crop: [80, 192]
  lr: 6e-4
  final_lr: 0
  validate_every: 1750
