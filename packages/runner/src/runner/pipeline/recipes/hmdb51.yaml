# HME-Net on HMDB51, with the paper's settings and the standard class split. It needs a GPU.
data:
  videos: data/hmdb51
  splits: hmdb51

fewshot:
  input: {frames: 8, size: 256, crop: 224}
  network:
    backbone: resnet50
    weights: timm/resnet50.tv_in1k # ImageNet. The paper goes on to Kinetics-400: see `pretrain` in the docs
    reduction: 16
    head: hme
  train:
    episodes: 100000
    episodes_per_step: 16
    way: 5
    shot: 5
    queries: 5
    optimizer: sgd
    lr: 0.001

models:
  hme: {}

evaluate:
  way: 5
  shots: [1, 2, 3, 4, 5]
  episodes: 10000

hardware:
  device: auto
  processes: 1 # one for each GPU
