# Table 5: without eq. 12.
base: ../gopro.yaml
model:
  dynamic_filter: false
