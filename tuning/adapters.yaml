# The candidates for the adapters recipe, which adapters.py trains. Each is 8-way and 1-shot in validation too.
fewshot:
  input: {size: 76, crop: 70}
  network:
    backbone: timm/vit_small_patch14_dinov2.lvd142m
    reduction: 6
    head: otam
  train:
    episodes: 200
    episodes_per_step: 1
    way: 8
    shot: 1
    queries: 1
    cached_views: 1
    optimizer: adamw
    lr: 0.002
    weight_decay: 0.05
    schedule: cosine
    flip: false
    validate_every: 50
    validation_episodes: 300

models:
  otam-spatial:
    network: {adapters: [{module: spatial, after: [block10, block11, block12]}]}
  otam-lora:
    network: {lora: {stages: [block11, block12]}}
  otam-lora-faster:
    network: {lora: {stages: [block11, block12]}}
    train: {lr: 0.007}
  otam-lora-slower:
    network: {lora: {stages: [block11, block12]}}
    train: {lr: 0.0006}
  otam-spatial-lora:
    network:
      adapters: [{module: spatial, after: [block10, block11, block12]}]
      lora: {stages: [block11, block12]}
    train: {lr: 0.0006}
