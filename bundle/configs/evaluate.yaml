# Scores a model. It runs alone, or as an overlay on train.yaml.
imports:
- $import torch
- $from ignite import distributed

bundle_root: .
dataset_dir: null
output_dir: $str(@bundle_root) + '/eval'
model: dsnet  # models/model.pt; or lite, a run folder or a .pt file
split: null  # test, validation, train, held-out or all
keep_seen: false  # also score the photos that the model was trained on
device: $torch.device('cuda' if torch.cuda.is_available() else 'cpu')

model_file: {_target_: scripts.networks.weights.ModelFile, model: '@model'}
spec: $@model_file.spec
network: $@model_file.network().to(@device, memory_format=torch.channels_last)
selection:
  _target_: scripts.workflow.evaluation.select_photos
  dataset_dir: '@dataset_dir'
  model: '@model_file'
  split: '@split'
  keep_seen: '@keep_seen'

validate:
  dataset:
    _target_: Dataset
    data: {_target_: scripts.workflow.evaluation.photos_to_score, selection: '@selection'}
    transform: {_target_: scripts.workflow.inference.LoadPhotod, spec: '@spec'}
  dataloader:  # one photo at a time, so that the figures do not depend on the number of processes
    _target_: torch.utils.data.DataLoader
    dataset: '@validate#dataset'
    batch_size: null
    collate_fn: $dict
    sampler:
      _target_: torch.utils.data.DistributedSampler
      dataset: '@validate#dataset'
      num_replicas: $distributed.get_world_size()
      rank: $distributed.get_rank()
      shuffle: false
  handlers:
  - _target_: scripts.workflow.evaluation.ScoreLesions
    selection: '@selection'
    model: '@model_file'
    output_dir: '@output_dir'
  - {_target_: ignite.handlers.ProgressBar, _disabled_: $distributed.get_rank() > 0, disable: null}
  evaluator:
    _target_: SupervisedEvaluator
    device: '@device'
    val_data_loader: '@validate#dataloader'
    prepare_batch: {_target_: scripts.workflow.inference.one_photo, _mode_: callable}
    decollate: false
    network: '@network'
    postprocessing: {_target_: scripts.workflow.inference.OutlineLesiond, spec: '@spec'}
    val_handlers: '@validate#handlers'

evaluating:
- $@validate#evaluator.run()
run: '%evaluating'
