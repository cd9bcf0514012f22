# St-EDNet on DSEC-large (Tables III to V). The batch, epochs and schedule are the paper's;
# the rate, crop and loss weights are our choices (docs/models.md).
model:
  name: stednet
  max_disparity: 80
events:
  intervals: 6
  bins: 6
data:
  name: dsec
train:
  epochs: 120
  batch: 6
  crop: 256
  optimizer: adam
  lr: 1e-4
  schedule: step
  milestones: [40, 60, 80, 100]
  gamma: 0.5
loss:
  pixel: l1
  perceptual: 0.002
  tv: 0.0005
test:
  protocol: gaussian
  lpips: true
