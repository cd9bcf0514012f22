# CMTA-5 on HighREV (Table 2).
base: gopro.yaml
data:
  name: highrev
