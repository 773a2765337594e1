# Do motion adapters help a frozen foundation model? DINOv2-S as it is, with adapters and LoRA, and with LoRA
# alone, under one head, at a size that a CPU can train. Give it --videos whose classes differ by motion.
# On a GPU, raise `size` and `crop` to 256 and 224, train for longer, and start from an earlier block.
data:
  videos: builtin:demo

seeds: 3

fewshot:
  input: {size: 76, crop: 70} # 5 x 5 patches
  network:
    backbone: timm/vit_small_patch14_dinov2.lvd142m
    reduction: 6 # the adapters work on a sixth of the 384 channels
    head: otam # it aligns frames in order, and has no weights: all that is learned is in the backbone
  train:
    episodes: 200
    episodes_per_step: 1
    way: 8
    shot: 1
    queries: 1
    cached_views: 1 # blocks 1 to 10 run once a clip, for all seeds of both trained models
    optimizer: adamw
    lr: 0.0006
    weight_decay: 0.05
    schedule: cosine
    flip: false # left and right may tell classes apart, as they do in the demo
    validate_every: 50
    validation_episodes: 300

models:
  frozen:
    train: {episodes: 0}
  adapters:
    network:
      adapters:
        - {module: spatial, after: [block10, block11, block12]}
      lora: {stages: [block11, block12]}
  lora:
    network:
      lora: {stages: [block11, block12]}

evaluate:
  way: 5
  shots: [1, 5]
  episodes: 10000
