# Candidates for the ablation recipe's spatial model. Use it as a project's params.yaml, run `runner train`,
# and compare the validation accuracies that it prints: the test classes play no part.
data:
  videos: data/grid-words
  splits: data/splits/grid-words

fewshot:
  input: {size: 64, crop: 56}
  network:
    backbone: resnet18
    width: 16
    weights: null
    spatial: [layer1, layer2, layer3, layer4]
    head_options: {width: 128, length: 10}
  train:
    episodes: 1200
    episodes_per_step: 1
    shot: 3
    queries: 2
    optimizer: adamw
    lr: 0.002
    weight_decay: 0.05
    schedule: cosine
    flip: false
    validate_every: 200
    validation_episodes: 1000

models:
  chosen:
    network: {me: false, ifme: false, reduction: 4}
  unsqueezed:
    network: {me: false, ifme: false, reduction: 1}
