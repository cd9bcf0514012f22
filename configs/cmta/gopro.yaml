# CMTA-5 on GoPro (Table 1). The paper gives no recipe; docs/models.md explains this one.
model:
  name: cmta
  query_residual: false  # eq. 14 as printed
events:
  intervals: 1
  bins: 16
data:
  name: gopro
train:
  epochs: 600
  batch: 4
  crop: 256
  augment: {hflip: true, vflip: true, transpose: true}
  optimizer: adam
  lr: 1e-4
  schedule: cosine
  warmup: 500
  clip_norm: 1
loss:
  pixel: charbonnier
test:
  protocol: efnet
