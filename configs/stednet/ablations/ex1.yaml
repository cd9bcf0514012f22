# Table VI, Ex.1: one path on the joined inputs.
base: ex2.yaml
model:
  dual_path: false
