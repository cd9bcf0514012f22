# Stage 5 of `scripts/rebuild-weights cmta-small`.
base: cmta-4.yaml
seed: 3
data:
  simulated:
    seed: 4
train:
  steps: 20000
  lr: 5e-4
  validate_every: 5000
