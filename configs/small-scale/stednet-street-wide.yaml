# The same St-EDNet on drives at a quarter of DSEC's size, where disparities are twice as wide.
base: stednet-street.yaml
model:
  max_disparity: 24
data:
  simulated:
    test_scenes: 48
    size: [48, 64]
    test_size: [120, 160]
    blur: [6, 12]
    disparity: [0, 24]
train:
  batch: 4
  crop: [48, 64]
  pool: {scenes: 256, reuse: 6}
