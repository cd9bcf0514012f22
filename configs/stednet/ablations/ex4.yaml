# Table VI, Ex.4: two paths and BDE.
base: ex5.yaml
model:
  aff: false
