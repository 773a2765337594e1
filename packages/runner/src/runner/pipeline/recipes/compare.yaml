# Your own method against HME-Net, TRX, OTAM and `default`, on the same episodes. It needs a GPU.
# Write yours in my_method.py, beside this file. `dvc repro` trains again whenever that code changes.
data:
  videos: data/ucf101
  splits: ucf101

seeds: 3

fewshot: # the papers' training, for a tenth as long
  train:
    episodes: 10000
    way: 5
    shot: 5
    queries: 5
    validate_every: 1000

models:
  my-method: # a frozen DINOv2-B in which only your module learns
    network:
      backbone: timm/vit_base_patch14_dinov2.lvd142m
      adapters:
        - {module: "my_method:MyAdapter", after: [block10, block11, block12]}
      head: otam
    train: {optimizer: adamw, lr: 0.0005, schedule: cosine, episodes_per_step: 4}
  my-backbone-alone: # the other rows have other backbones, so this one shows what your module adds
    network: {backbone: timm/vit_base_patch14_dinov2.lvd142m, head: otam}
    train: {episodes: 0}
  hme: # ResNet-50 with ME and IFME
    network: {head: hme}
  trx:
    network: {me: false, ifme: false, head: trx}
  otam:
    network: {me: false, ifme: false, head: otam}
  default:
    network: {backbone: default}

evaluate:
  way: 5
  shots: [1, 5]
  episodes: 10000
