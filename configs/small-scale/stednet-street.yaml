# St-EDNet with the paper's DispNet and losses, on simulated drives at an eighth of DSEC's size.
# It sees no disparity label.
base: stednet.yaml
model:
  disp_width: 8
  max_disparity: 12
data:
  simulated:
    layout: street
    train_scenes: 6000
    test_scenes: 128
    size: [64, 80]
    test_size: [64, 80]
    blur: [5, 10]
    disparity: [0, 12]
train:
  steps: 7000
  batch: 3
  crop: [64, 64]
  pool: {scenes: 128, reuse: 8}
  lr: 3e-3
