# DblrNet alone, on streets whose disparities are as small as BDE can reach: as Table VI has it on
# DSEC-small.
base: stednet-street.yaml
model:
  dispnet: false
  max_disparity: 80  # BDE moves features by up to a twentieth of this at each stage
data:
  simulated:
    disparity: [0, 6]
train:
  steps: 1500
