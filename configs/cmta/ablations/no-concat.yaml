# Table 6: eq. 1 without the event features.
base: ../gopro.yaml
model:
  concat: false
