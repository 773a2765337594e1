# Do the motion modules help? The HME-Net paper's Table 2, and the spatial module, at a size that a CPU can
# train: a narrow ResNet-18 from random weights. Give it --videos whose classes differ by motion.
data:
  videos: builtin:demo

seeds: 3

fewshot:
  input: {size: 64, crop: 56}
  network:
    backbone: resnet18
    width: 16
    weights: null
  train:
    episodes: 1200
    episodes_per_step: 1
    shot: 3
    queries: 2
    optimizer: adamw
    lr: 0.002
    weight_decay: 0.05
    schedule: cosine
    flip: false # left and right may tell classes apart, as they do in the demo
    validate_every: 200
    validation_episodes: 1000

models:
  # Prototypes average the frames, so only ME and IFME can tell their order. As in the paper, features are raw.
  basenet:
    network: {me: false, ifme: false, head: prototypes, head_options: {normalize: false}}
  basenet-hme:
    network: {reduction: 2, head: prototypes, head_options: {normalize: false}}
    train: {lr: 0.01, backbone_lr: 0.002} # ME and IFME start at zero, and gain from a higher rate
  # A stronger baseline than the paper's: unit-length features.
  basenet-normalized:
    network: {me: false, ifme: false, head: prototypes, head_options: {scale: 10}}
  # HME-Net's head compares ordered tuples of frames, so it sees motion without any module.
  tuples:
    network: {me: false, ifme: false, head_options: {width: 128, length: 10}}
  tuples-spatial:
    network:
      me: false
      ifme: false
      spatial: [layer1, layer2, layer3, layer4]
      reduction: 4
      head_options: {width: 128, length: 10}

evaluate:
  way: 5
  shots: [3, 5]
  episodes: 10000
