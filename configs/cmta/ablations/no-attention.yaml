# Table 5: ResBlocks in place of eq. 13 and 14.
base: ../gopro.yaml
model:
  attention: false
