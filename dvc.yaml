# videos -> preprocess -> pretrain -> train -> evaluate -> report, for every model of params.yaml.
# With `persist`, DVC deletes nothing: each stage replaces only what it wrote.
# Results and the report are for Git, since `dvc exp run` undoes edits to whatever DVC caches.
stages:
  plan:
    desc: Refuse bad input, and write down the settings, data and code that each stage depends on
    cmd: runner plan
    always_changed: true
    outs:
      - work/plan: {cache: false}
  preprocess:
    cmd: runner preprocess
    deps: [work/plan/preprocess.json]
    outs:
      - work/skipped.json: {cache: false}
  pretrain:
    cmd: runner pretrain
    deps: [work/plan/pretrain.json, work/skipped.json]
    outs:
      - pretrained: {persist: true}
  train:
    foreach: ${models}
    do:
      cmd: runner train ${key}
      deps: ["work/plan/train-${key}.json", work/skipped.json, pretrained]
      outs:
        - models/${key}: {persist: true}
  evaluate:
    foreach: ${models}
    do:
      cmd: runner evaluate ${key}
      deps: ["work/plan/evaluate-${key}.json", work/skipped.json, "models/${key}"]
      outs:
        - results/${key}: {cache: false, persist: true}
  report:
    cmd: runner report
    deps: [work/plan/report.json, results]
    outs:
      - report: {cache: false, persist: true}
      - plots: {cache: false, persist: true}
    metrics:
      - metrics.json: {cache: false, persist: true}

params: [params.yaml]

plots:
  - plots/curves: {x: position, y: accuracy, x_label: episodes or epochs, y_label: validation accuracy}
  - plots/shots: {x: shot, y: accuracy}
