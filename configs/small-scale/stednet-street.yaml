# St-EDNet with the paper's DispNet and losses, on simulated drives at a quarter of DSEC's size.
# It sees no disparity label.
base: stednet.yaml
model:
  disp_width: 8
  max_disparity: 24
data:
  simulated:
    layout: street
    train_scenes: 6000
    val_scenes: 8
    test_scenes: 48
    size: [48, 64]
    test_size: [120, 160]
    blur: [6, 12]
    disparity: [0, 24]
train:
  steps: 7000
  pool: {scenes: 256, reuse: 6}
  lr: 3e-3
  validate_every: 1000
