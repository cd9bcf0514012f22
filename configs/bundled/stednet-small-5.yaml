# Stage 5 of `scripts/rebuild-weights stednet-small`: wider scenes, and more weight on the disparity.
base: stednet-small-4.yaml
seed: 2
data:
  simulated:
    seed: 4
    size: [96, 288]
    blur: [2, 26]
train:
  steps: 1520
  batch: 10
  crop: [80, 288]
  pool: {scenes: 256}
  lr: 7e-4
loss:
  disparity: 0.008
