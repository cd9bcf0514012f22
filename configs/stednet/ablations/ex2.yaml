# Table VI, Ex.2: two paths.
base: ex5.yaml
model:
  bde: false
  aff: false
