# Table 5: only t-1 and t+1 are aligned to t.
base: ../gopro.yaml
model:
  cascade: false
