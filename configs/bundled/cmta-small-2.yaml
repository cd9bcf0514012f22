# Stage 2 of `scripts/rebuild-weights cmta-small`: new scenes, at a lower rate.
base: cmta-small-1.yaml
seed: 5
data:
  simulated:
    seed: 6
train:
  steps: 7360
  lr: 7e-4
  final_lr: 0
  weight_decay: 0.02
  warmup: 50
  save_every: 500
  validate_every: 10000
