# Table 4, Ver.3, and the baseline of Table 6: ECITFA alone.
base: ../gopro.yaml
model:
  crife: false
