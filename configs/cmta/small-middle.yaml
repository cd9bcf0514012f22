# Scenes with every sensor fault.
base: small.yaml
