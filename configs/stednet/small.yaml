# For fine-tuning the bundled weights: add train.init=stednet-small and your data.
base: ../bundled/stednet-small-3.yaml
