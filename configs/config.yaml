defaults:
  - schema
  - _self_
  - algorithm: [indexed]
  - rules: [case1]
  - dataset: clients
  - cluster: local
  - size: smoke
  - experiment: quickstart
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

study: rule_set
records: ${ladder.${size.name}}
out: outputs/${name}
data_dir: ${out}/data

hydra:
  output_subdir: null
  job:
    name: erbench run
    chdir: false
  run:
    dir: ${out}
  sweep:
    dir: ${out}
    subdir: ${hydra.job.num}
