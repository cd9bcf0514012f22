# Table V, Ex.1: DblrNet alone on DSEC-large. Ex.2 is ../dsec.yaml.
base: ../dsec.yaml
model:
  dispnet: false
