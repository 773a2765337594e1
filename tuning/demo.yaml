# Candidates for the demo recipe. Use it as a project's params.yaml, run `runner train`, and compare the
# validation accuracies that it prints.
data:
  videos: builtin:demo

fewshot:
  input: {size: 56, crop: 48}
  network: {backbone: resnet18, width: 16, weights: null, reduction: 4, head_options: {width: 128, length: 10}}
  train:
    episodes: 300
    episodes_per_step: 1
    shot: 2
    queries: 1
    optimizer: adam
    lr: 0.002
    schedule: cosine
    flip: false
    validate_every: 100
    validation_episodes: 400

models:
  plain: {}
  spatial:
    network: {spatial: [layer1, layer2]}
  raw-length:
    network: {head_options: {width: 128}}
  longer:
    train: {episodes: 500}
