# Ours, not the paper's: St-EDNet with what helped at small scale. It is untried at full size.
base: dsec.yaml
model:
  matching: true
  subpixel: true
train:
  optimizer: muon
  lr: 5e-4
  weight_decay: 0.02
  schedule: linear
  milestones: []
  warmup: 500
  clip_norm: 1
