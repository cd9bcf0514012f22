# The run in which ECITFA gains from its neighbours: blocks at every scale, and ten times the steps.
base: cmta.yaml
model:
  align_blocks: [1, 2, 3]
  query_residual: false
  kaiming: true
data:
  simulated:
    train_scenes: 40000
train:
  steps: 10000
  lr: 2e-3
  weight_decay: 0.05
