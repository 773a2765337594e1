# Every table of the HME-Net paper. Each cell is a model, trained at the shot count that it is tested at.
data:
  videos: data/ucf101
  splits: ucf101

fewshot:
  input: {frames: 8, size: 256, crop: 224}
  network:
    backbone: resnet50
    weights: timm/resnet50.tv_in1k # ImageNet. The paper goes on to Kinetics-400: see `pretrain` in the docs
    reduction: 16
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
  hme-1shot:
    train: {shot: 1}
    tables: {Table 1: [HME-Net, 1-shot], Table 4: [HME-Net, 1-shot]}
  hme-2shot:
    train: {shot: 2}
    tables: {Table 4: [HME-Net, 2-shot]}
  hme-3shot:
    train: {shot: 3}
    tables: {Table 1: [HME-Net, 3-shot], Table 3: [r = 16, 3-shot], Table 4: [HME-Net, 3-shot]}
  hme-4shot:
    train: {shot: 4}
    tables: {Table 4: [HME-Net, 4-shot]}
  hme-5shot:
    train: {shot: 5}
    tables: {Table 1: [HME-Net, 5-shot], Table 4: [HME-Net, 5-shot]}
  trx-1shot:
    network: {me: false, ifme: false, head: trx}
    train: {shot: 1}
    tables: {Table 1: [TRX, 1-shot]}
  trx-3shot:
    network: {me: false, ifme: false, head: trx}
    train: {shot: 3}
    tables: {Table 1: [TRX, 3-shot]}
  trx-5shot:
    network: {me: false, ifme: false, head: trx}
    train: {shot: 5}
    tables: {Table 1: [TRX, 5-shot]}
  basenet-3shot:
    network: {weights: null, me: false, ifme: false, head: prototypes, head_options: {normalize: false}}
    train: {shot: 3}
    tables: {Table 2: [BaseNet, 3-shot]}
  basenet-5shot:
    network: {weights: null, me: false, ifme: false, head: prototypes, head_options: {normalize: false}}
    train: {shot: 5}
    tables: {Table 2: [BaseNet, 5-shot]}
  basenet-me-3shot:
    network: {weights: null, ifme: false, reduction: 8, head: prototypes, head_options: {normalize: false}}
    train: {shot: 3}
    tables: {Table 2: [BaseNet + ME, 3-shot]}
  basenet-me-5shot:
    network: {weights: null, ifme: false, reduction: 8, head: prototypes, head_options: {normalize: false}}
    train: {shot: 5}
    tables: {Table 2: [BaseNet + ME, 5-shot]}
  basenet-hme-3shot:
    network: {weights: null, reduction: 8, head: prototypes, head_options: {normalize: false}}
    train: {shot: 3}
    tables: {Table 2: [BaseNet + HME, 3-shot]}
  basenet-hme-5shot:
    network: {weights: null, reduction: 8, head: prototypes, head_options: {normalize: false}}
    train: {shot: 5}
    tables: {Table 2: [BaseNet + HME, 5-shot]}
  hme-r2:
    network: {reduction: 2}
    train: {shot: 3}
    tables: {Table 3: [r = 2, 3-shot]}
  hme-r4:
    network: {reduction: 4}
    train: {shot: 3}
    tables: {Table 3: [r = 4, 3-shot]}
  hme-r8:
    network: {reduction: 8}
    train: {shot: 3}
    tables: {Table 3: [r = 8, 3-shot]}
  hme-r32:
    network: {reduction: 32}
    train: {shot: 3}
    tables: {Table 3: [r = 32, 3-shot]}
  hme-r64:
    network: {reduction: 64}
    train: {shot: 3}
    tables: {Table 3: [r = 64, 3-shot]}

evaluate:
  way: 5
  shots: [1, 2, 3, 4, 5]
  episodes: 10000

hardware:
  device: auto
  processes: 1 # one for each GPU
