# St-EDNet for the small-scale tables: the stereo demo's sizes, with the paper's DispNet, on flat
# layers at random depths.
base: ../demo-stereo.yaml
model:
  matching: false
  max_disparity: 16
data:
  simulated:
    layout: layers
    train_scenes: 4000
    val_scenes: 0
    test_scenes: 32
    size: [24, 80]
    test_size: [96, 192]
    blur: [4, 14]
    disparity: [0, 16]
    procedural: 0.5
train:
  steps: 1000
  pool: null
  watch_frames: 0
  save_every: 1000
