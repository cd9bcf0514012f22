# Stage 4 of `scripts/rebuild-weights cmta-small`.
base: cmta-3.yaml
seed: 2
model:
  recolour: true
data:
  simulated:
    seed: 3
    colour_blur: 4
    vivid: 0.2
    threshold: [0.12, 0.6]
train:
  steps: 1200
  lr: 2e-4
