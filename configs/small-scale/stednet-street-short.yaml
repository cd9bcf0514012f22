# For trying one change at a time: a shorter run.
base: stednet-street.yaml
train:
  steps: 1000
