# For trying one change at a time: a short run with the guesses of cmta/gopro, at ten times its rate.
base: cmta-handheld.yaml
model:
  kaiming: false
train:
  steps: 800
  augment: {hflip: true, vflip: true, transpose: true}
  optimizer: adam
  lr: 1e-3
  weight_decay: 0
  schedule: cosine
  clip_norm: 1
