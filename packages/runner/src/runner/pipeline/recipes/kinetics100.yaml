# HME-Net on the 100 Kinetics classes of few-shot papers, with the paper's settings. It needs a GPU.
data:
  videos: data/kinetics400 # the cuts, in any folders; they are matched by their ids
  splits: data/splits/kinetics100 # the lists of TRX, CMN or MoLo
  skip_missing: true # some videos have left YouTube. The result counts them

fewshot:
  input: {frames: 8, size: 256, crop: 224} # or `trx`, to take frames and pixels as TRX's code does
  network:
    backbone: resnet50
    weights: timm/resnet50.tv_in1k # ImageNet. Weights from Kinetics-400 would have seen the test classes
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
