# CMTA-7 on GoPro (Table 1).
base: gopro.yaml
model:
  neighbours: 3
