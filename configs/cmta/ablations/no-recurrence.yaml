# Table 6: one attention step over all slices.
base: ../gopro.yaml
model:
  recurrent: false
