# The third stage: more scenes, in larger batches. It needs a GPU, and 10 GB of memory.
base: critic-2.yaml
seed: 2
data:
  scenes:
    seed: 12
    train_scenes: 12000
    blur: [0.5, 32]
train:
  steps: 15000
  batch: 64
  save_every: 5000
  compile: graphs
