# The demo: small models on synthetic videos, which the first run draws. It takes a few minutes on 2 cores.
data:
  videos: builtin:demo

fewshot: # what the few-shot models share
  input: {size: 56, crop: 48}
  network:
    backbone: resnet18
    width: 16 # a quarter of the usual channels
    weights: null
    reduction: 4
    head_options: {width: 128, length: 10}
  train:
    episodes: 500
    episodes_per_step: 1
    shot: 2
    queries: 1
    optimizer: adam
    lr: 0.002
    schedule: cosine
    flip: false # left and right tell the demo's classes apart
    validate_every: 100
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
