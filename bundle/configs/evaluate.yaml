# Scores a model. It runs alone, or as an overlay on train.yaml.
imports:
- $import torch
- $from ignite import distributed
- $from monai.handlers import from_engine

bundle_root: .
dataset_dir: null
output_dir: $str(@bundle_root) + '/eval'
model: null  # models/model.pt, which is dsnet; or lite, a run folder or a .pt file
split: null  # test, validation, train, held-out or all
keep_seen: false  # also score the photos that the model was trained on
include_predicted: false
label: null  # the class to take as the lesion, where the masks have several
threshold: null  # in place of the model's
all_lesions: false
device: $torch.device('cuda' if torch.cuda.is_available() else 'cpu')

# The model says what it needs: network, input size, scaling, window and clean-up. For model.pt, in models/model.json.
model_file: {_target_: scripts.networks.weights.ModelFile, model: $@model or 'dsnet'}
spec: $@model_file.spec
input_size: $list(@spec.size)
network_def: {_target_: scripts.networks.build_network, spec: '@spec'}
memory_format: {_target_: scripts.networks.memory_format_for, network: '@network_def'}
network: $@model_file.load_into(@network_def).to(@device, memory_format=@memory_format)
inferer: {_target_: scripts.networks.predictor.build_inferer, spec: '@spec'}
load: {_target_: scripts.workflow.data.LoadAndResized, keys: image, spatial_size: '@input_size'}
to_unit: {_target_: ScaleIntensityRanged, keys: image, a_min: 0, a_max: 255, b_min: 0, b_max: 1}
intensity: {_target_: scripts.networks.intensity.after_unit, scaling: $@spec.scaling}
smoothing: {_target_: scripts.networks.intensity.in_monai, steps: $@spec.smoothing, keys: pred}
outline:
  _target_: scripts.workflow.inference_parts.OutlineLesiond
  keys: pred
  spec: '@spec'
  threshold: '@threshold'
  all_lesions: '@all_lesions'
postprocessing:
  _target_: Compose
  transforms:
  - {_target_: Activationsd, keys: pred, sigmoid: true}
  - {_target_: Compose, transforms: '@smoothing'}
  - '@outline'
selection:
  _target_: scripts.workflow.evaluation_parts.select_photos
  dataset_dir: '@dataset_dir'
  model: '@model_file'
  split: '@split'
  keep_seen: '@keep_seen'
  include_predicted: '@include_predicted'
  label: '@label'

validate:
  preprocessing:
    _target_: Compose
    transforms:
    - '@load'
    - '@to_unit'
    - {_target_: Compose, transforms: '@intensity'}
  dataset:
    _target_: Dataset
    data: {_target_: scripts.workflow.evaluation_parts.photos_to_score, selection: '@selection'}
    transform:
    - '@validate#preprocessing'
    - {_target_: scripts.workflow.evaluation_parts.LoadTruthd, keys: label, selection: '@selection'}
  dataloader:  # one photo at a time: each is scored at its own size
    _target_: torch.utils.data.DataLoader
    dataset: '@validate#dataset'
    collate_fn: $list
    sampler:
      _target_: DistributedSampler
      dataset: '@validate#dataset'
      num_replicas: $distributed.get_world_size()
      rank: $distributed.get_rank()
      shuffle: false
      even_divisible: false
  inferer: '@inferer'
  postprocessing: '@postprocessing'
  handlers:
  - {_target_: ignite.handlers.ProgressBar, _disabled_: $distributed.get_rank() > 0, disable: null}
  key_metric:  # As in the challenge, each photo is scored by itself, and two empty masks agree.
    val_jaccard:
      _target_: IgniteMetricHandler
      metric_fn: {_target_: MeanIoU, ignore_empty: false}
      output_transform: $from_engine(['pred', 'label'])
  additional_metrics:
    val_sensitivity:
      _target_: ConfusionMatrix
      metric_name: sensitivity
      compute_sample: true
      output_transform: {_target_: scripts.workflow.validation.nothing_missed, value: 1}
    val_specificity:
      _target_: ConfusionMatrix
      metric_name: specificity
      compute_sample: true
      output_transform: {_target_: scripts.workflow.validation.nothing_missed, value: 0}
  evaluator:
    _target_: SupervisedEvaluator
    device: '@device'
    val_data_loader: '@validate#dataloader'
    iteration_update: {_target_: scripts.workflow.inference_parts.predict_items, _mode_: callable}
    decollate: false
    network: {_target_: scripts.networks.fused_layers.streamlined, network: '@network'}
    inferer: '@validate#inferer'
    postprocessing: '@validate#postprocessing'
    key_val_metric: '@validate#key_metric'
    additional_metrics: '@validate#additional_metrics'
    val_handlers: '@validate#handlers'

model_label:
  _target_: scripts.workflow.inference_parts.checked_label
  model: '@model_file'
  preprocessing: '@validate#preprocessing'
  network: '@network'
  inferer: '@validate#evaluator#inferer'
  postprocessing: '@validate#evaluator#postprocessing'

initialize: []
evaluating:
- _target_: scripts.workflow.evaluation_parts.run_evaluation
  label: '@model_label'
  evaluator: '@validate#evaluator'
  selection: '@selection'
  spec: $@outline.spec
  output_dir: '@output_dir'
  settings:
    data: '@dataset_dir'
    split: '@split'
    keep_seen: '@keep_seen'
    include_predicted: '@include_predicted'
    label: '@label'
    all_lesions: '@all_lesions'
run: '%evaluating'
