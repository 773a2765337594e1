# HME-Net on your own class folders, in about an hour of one core, beside a baseline that needs no training.
# It takes 15 classes, five each to train, validate and test. With fewer, lower both `way` settings.
data:
  videos: data/videos

models:
  hme:
    network:
      backbone: resnet50
      head_options: {length: 10} # the head then starts out as good as the baseline
    train:
      freeze: layer3 # ME, conv5_x, IFME and the head learn
      cached_views: 2
      freeze_batchnorm: true
      episodes: 400
      episodes_per_step: 1
      way: 5
      shot: 3
      queries: 2
      optimizer: adam
      lr: 0.00003
      backbone_lr: 0.00001
      schedule: cosine
      validate_every: 50
      validation_episodes: 500
  resnet50-prototypes:
    network: {me: false, ifme: false, head: prototypes}
    train: {episodes: 0}

evaluate:
  way: 5
  shots: [1, 5]
  episodes: 10000
