# Table VI, Ex.5: DblrNet alone on DSEC-small, with two paths, BDE and AFF.
base: no-dispnet.yaml
data:
  name: dsec-small
