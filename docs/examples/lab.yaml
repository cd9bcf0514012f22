model: {name: lab/net.py:TwoStage}
events: {name: lab/parts.py:Counts, parts: 4}
data: {name: lab/parts.py:load, root: scenes, pattern: "*"}
loss:
  terms:
    - {name: lab/parts.py:Edges, weight: 0.1}
test:
  metrics:
    - {name: lab/parts.py:worst}
train:
  steps: 200
  crop: 48
  lr: 3e-3
  schedule: cosine
  augment: {hflip: true, vflip: true, reverse: true}
