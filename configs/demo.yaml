# A narrow CMTA on the embedded scenes: about three minutes on two cores.
model:
  name: cmta
  widths: [16, 24, 32]
  slices: 2
  slice_width: 8
  encoder_blocks: [1, 1, 1]
  event_blocks: [0, 0, 1]
  align_blocks: [0, 0, 1]
  decoder_blocks: [1, 1, 1]
  heads: [1, 1, 2]
data:
  name: simulated
  simulated:
    size: [48, 48]
    blur: [2, 22]
    threshold: [0.14, 0.3]
    brightness: [0.4, 1.1]
    noise: 0.2
    grey: 0.1
    still: 0.03
train:
  steps: 1100
  batch: 4
  clip_lengths: [1, 3, 1, 5]  # short clips are cheap, and teach it a video's ends
  optimizer: muon
  lr: 4e-3
  schedule: linear
  warmup: 20
  clip_norm: 0.5
  save_every: 200
  validate_every: 400
test:
  edi_threshold: auto
