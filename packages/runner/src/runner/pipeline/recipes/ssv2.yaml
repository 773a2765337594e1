# HME-Net on 100 classes of Something-Something v2, with the paper's settings. It needs a GPU.
data:
  videos: data/20bn-something-something-v2 # the flat folder of numbered videos
  splits: data/splits/ssv2 # the lists of TRX, CMN or MoLo

fewshot:
  input: {frames: 8, size: 256, crop: 224} # or `trx`, to take frames and pixels as TRX's code does
  network:
    backbone: resnet50
    weights: timm/resnet50.tv_in1k # ImageNet
    head: hme
  train:
    episodes: 100000
    episodes_per_step: 16
    way: 5
    shot: 5
    queries: 5
    optimizer: sgd
    lr: 0.001
    flip: false # left and right tell its classes apart

models:
  hme: {}

evaluate:
  way: 5
  shots: [1, 2, 3, 4, 5]
  episodes: 10000

hardware:
  device: auto
  processes: 1 # one for each GPU
