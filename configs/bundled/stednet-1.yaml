# `scripts/rebuild-weights stednet`: stednet/pretrain with photographs, cut short. It needs a GPU.
base: ../stednet/pretrain.yaml
data:
  simulated:
    photos: datasets/photos
    val_scenes: 0
train:
  steps: 2660
  batch: 4
