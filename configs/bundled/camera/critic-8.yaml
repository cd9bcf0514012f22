# The eighth stage, against the finished cmta-small.
base: critic-7.yaml
seed: 7
data:
  scenes:
    seed: 17
    train_scenes: 5000
    patterns: 0.34
    nearly_sharp: 0.33
train:
  steps: 10000
  lr: 5e-4
