# Stage 4 of `scripts/rebuild-weights cmta-small`: more things in each scene, many of them bright.
base: cmta-small-3.yaml
seed: 7
data:
  simulated:
    seed: 8
    layers: 6
    threshold: [0.1, 0.7]
    swing: 0.25
    objects: 0.45
    object_speed: 3.5
    highlights: 0.2
train:
  steps: 1100
  pool: {scenes: 96, reuse: 4}
