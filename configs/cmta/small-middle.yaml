# Scenes with every sensor fault, as in the second stage of cmta-small.
base: ../bundled/cmta-2.yaml
