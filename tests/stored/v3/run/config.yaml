output: run
seed: 0
device: cpu
precision: float32
model:
  name: stednet
  max_disparity: 40
  frames: 7
  disp_width: 4
  width: 8
  stages: 1
  groups: 2
  rdb_layers: 2
  rdb_growth: 4
  up_width: 4
  warp: exact
  dispnet: false
  dual_path: true
  bde: false
  aff: true
  matching: false
  subpixel: false
  deconvolve: false
  keep_still: false
events:
  name: voxel
  intervals: 1
  bins: 3
  normalize: none
  limit: null
data:
  flip_polarity: false
  swap_xy: false
  time_scale: 1.0
  time_offset: 0
  exposure: null
  timestamp: middle
  name: mvsec
  root: null
  val_sequences: []
  calibration: null
  white: null
  allow_misfit: false
  cache: auto
  degrade:
    noise: 0.0
    drop: 0.0
    hot_pixels: 0.0
    delay: 0.0
    shift: 0.0
    seed: 0
  simulated:
    seed: 0
    train_scenes: 2000
    val_scenes: 4
    test_scenes: 8
    size:
    - 64
    - 64
    test_size:
    - 128
    - 192
    frames: 5
    layers: 3
    blur:
    - 2.0
    - 16.0
    disparity: null
    threshold:
    - 0.2
    - 0.2
    threshold_sigma: 0.03
    brightness:
    - 1.0
    - 1.0
    noise: 0.0
    hot_pixels: 0.0
    frame_noise: 0.0
    grey: 0.0
    still: 0.0
    swing: 0.0
    objects: 0.0
    specks: 0.0
    object_speed: 1.0
    flicker: 0.0
    highlights: 0.0
    vivid: 0.0
    linear: 0.0
    procedural: 0.0
    photos: null
    defocus: 0.0
    colour_blur: 0.0
    gap:
    - 0.125
    - 0.125
    continuous: false
    imperfect: 0.0
    lead:
    - 0.0
    - 0.3
    mismatch: 0.0
    latency: 0.0
    refractory: 0.0
    leak: 0.0
    event_blur: 0.0
    coarse: 0.0
  evrb:
    source: auto
    blur_folder: blur_processed
    sharp_folder: gt_processed
    voxel_folder: event_voxel
    event_folder: events
    key: data
    fields: null
    columns: null
    coordinate_scale: 1.0
  authors:
    disparity_scale: null
train:
  steps: 2
  epochs: 120
  batch: 1
  accumulate: 1
  crop:
  - 256
  - 256
  clip_lengths: []
  augment:
    hflip: false
    vflip: true
    transpose: false
    reverse: false
  pool: null
  optimizer: adam
  lr: 0.0001
  final_lr: 0.0
  betas: null
  weight_decay: 0.0
  schedule: step
  warmup: 0
  milestones:
  - 40.0
  - 60.0
  - 80.0
  - 100.0
  gamma: 0.5
  clip_norm: null
  ema: 0.9
  init: null
  save_every: 1000
  validate_every: 5000
  watch_frames: 4
  snapshot_every: null
  log_every: 20
  max_skipped: 20
  workers: null
  compile: auto
  checkpoint_activations: false
  deterministic: false
  timeout: 3600
loss:
  pixel: l1
  pixel_weight: 1.0
  perceptual: 0.0
  tv: 0.0005
  disparity: 0.0
  vgg: vgg19
  vgg_weights: null
  terms: []
test:
  split: test
  protocol: gaussian
  grey: false
  lpips: false
  lpips_net: null
  lpips_weights: null
  metrics: []
  ensemble: false
  tile: null
  compile: auto
  edi_threshold: 0.2
  pictures: 4
  save_frames: false
  flat: false
