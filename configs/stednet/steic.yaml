# St-EDNet on StEIC (Tables III and IV). That dataset is not published yet.
base: dsec.yaml
model:
  max_disparity: 60
data:
  name: steic
