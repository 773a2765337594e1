# The HME-Net paper's Table 2 at a size that 2 cores can train: ResNet-18 at 64 pixels, from random weights.
data:
  videos: builtin:demo

fewshot:
  input: {size: 72, crop: 64}
  network:
    backbone: resnet18
    weights: null
    reduction: 8
    head: prototypes
    head_options: {scale: 10} # raw distances start out so large that 200 episodes go on shrinking them
  train:
    seed: 0
    episodes: 1000
    episodes_per_step: 1
    shot: 2
    queries: 1
    optimizer: adam
    lr: 0.01 # for ME and IFME, whose gates start at zero
    backbone_lr: 0.0005
    schedule: cosine
    flip: false # left and right tell the demo's classes apart
    validate_every: 100
    validation_episodes: 500

models:
  basenet:
    network: {me: false, ifme: false}
  basenet-me:
    network: {ifme: false}
  basenet-hme: {}

evaluate:
  way: 5
  shots: [3, 5]
  episodes: 10000
