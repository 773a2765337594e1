# The Lite-3DCNN paper's Tables 2 and 3, and the improved variant. Delete the models that you don't need.
data:
  videos: data/ucf101

supervised:
  split: sources # or `clips`, which leaks as the paper's probably did; or `listed`, for UCF101's official lists
  train: {epochs: 80, batch_size: 32, optimizer: adam, lr: 0.001}

models:
  lite3dcnn-10: {task: supervised, architecture: lite3dcnn, classes: 10}
  plain-10: {task: supervised, architecture: plain, classes: 10}
  lstm-10: {task: supervised, architecture: lstm, classes: 10}
  bilstm-10: {task: supervised, architecture: bilstm, classes: 10}
  c3d-10: {task: supervised, architecture: c3d, classes: 10, train: {lr: 0.0001}} # at 0.001 it stays at chance
  improved-10:
    task: supervised
    architecture: improved
    classes: 10
    train: {optimizer: adamw, lr: 0.003, weight_decay: 0.05, schedule: cosine, label_smoothing: 0.1, augment: true}
  lite3dcnn-20: {task: supervised, architecture: lite3dcnn, classes: 20}
  plain-20: {task: supervised, architecture: plain, classes: 20}
  lstm-20: {task: supervised, architecture: lstm, classes: 20}
  bilstm-20: {task: supervised, architecture: bilstm, classes: 20}
  c3d-20: {task: supervised, architecture: c3d, classes: 20, train: {lr: 0.0001}}
  improved-20:
    task: supervised
    architecture: improved
    classes: 20
    train: {optimizer: adamw, lr: 0.003, weight_decay: 0.05, schedule: cosine, label_smoothing: 0.1, augment: true}
  lite3dcnn-30: {task: supervised, architecture: lite3dcnn, classes: 30}
  plain-30: {task: supervised, architecture: plain, classes: 30}
  lstm-30: {task: supervised, architecture: lstm, classes: 30}
  bilstm-30: {task: supervised, architecture: bilstm, classes: 30}
  c3d-30: {task: supervised, architecture: c3d, classes: 30, train: {lr: 0.0001}}
  improved-30:
    task: supervised
    architecture: improved
    classes: 30
    train: {optimizer: adamw, lr: 0.003, weight_decay: 0.05, schedule: cosine, label_smoothing: 0.1, augment: true}
