# For fine-tuning the bundled weights: add train.init=cmta-small and your data.
base: ../bundled/cmta-5.yaml
