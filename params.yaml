# The demo: small models on synthetic videos, which the first run draws. It takes a few minutes on 2 cores.
data:
  videos: builtin:demo

fewshot: # what the few-shot models share
  input: {size: 72, crop: 64}
  network:
    backbone: resnet18
    weights: null
    head_options: {width: 128}
  train:
    episodes: 160
    episodes_per_step: 1
    shot: 2
    queries: 1
    optimizer: adam
    lr: 0.0005
    schedule: cosine
    flip: false # left and right tell the demo's classes apart
    validate_every: 40
    validation_episodes: 200

models:
  hme: {}
  untrained:
    train: {episodes: 0}
  lite3dcnn:
    task: supervised
    classes: 5
    train: {epochs: 12, batch_size: 8}

evaluate:
  way: 5
  shots: [1, 5]
  episodes: 1000
