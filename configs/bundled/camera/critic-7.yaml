# The seventh stage, against cmta-small's sixth: more patterns that hardly move.
base: critic-6.yaml
seed: 6
data:
  scenes:
    seed: 16
    train_scenes: 5200
    swing: 0.5
    patterns: 0.4
    nearly_sharp: 0.38
    solids: 0.1
train:
  steps: 9000
  lr: 4e-4
