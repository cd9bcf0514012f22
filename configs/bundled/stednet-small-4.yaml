# Stage 4 of `scripts/rebuild-weights stednet-small`: many photographs, a wider range of sensors,
# and the true disparity. It needs a GPU.
base: stednet-small-3.yaml
seed: 1
data:
  simulated:
    seed: 3
    photos: datasets/photos
    train_scenes: 60000
    size: [96, 224]
    blur: [2, 32]
    threshold: [0.05, 0.7]
    threshold_sigma: 0.02
    objects: 0.04
    procedural: 0.3
    vivid: 0.15
train:
  steps: 4560
  batch: 12
  crop: [80, 208]
  pool: {scenes: 512, reuse: 10}
  lr: 1e-3
  save_every: 2000
  validate_every: 2500
  compile: graphs
loss:
  disparity: 0.003
