# St-EDNet on MVSEC (Table III).
base: dsec.yaml
model:
  max_disparity: 40
data:
  name: mvsec
