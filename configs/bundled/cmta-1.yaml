# `scripts/rebuild-weights cmta`: cmta/pretrain with photographs, cut short. It needs a GPU.
base: ../cmta/pretrain.yaml
data:
  simulated:
    photos: datasets/photos
    val_scenes: 0
train:
  steps: 3940
  batch: 4
