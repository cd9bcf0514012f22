# Table 4, Ver.2: CRIFE alone.
base: ../gopro.yaml
model:
  ecitfa: false
