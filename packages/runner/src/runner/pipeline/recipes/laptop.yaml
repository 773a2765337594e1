# HME-Net on your own class folders, in about 45 minutes on 2 cores, beside a baseline that needs no training.
data:
  videos: data/videos

models:
  hme:
    train:
      freeze: layer3
      cached_views: 1
      episodes: 300
  resnet50-prototypes:
    network: {me: false, ifme: false, head: prototypes}
    train: {episodes: 0}

evaluate:
  way: 5
  shots: [1, 5]
  episodes: 10000
