# Table 4, Ver.1: neither CRIFE nor ECITFA.
base: ../gopro.yaml
model:
  crife: false
  ecitfa: false
