# Table VI, Ex.3: two paths and AFF.
base: ex5.yaml
model:
  bde: false
