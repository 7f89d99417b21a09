# Segments the photos in dataset_dir, and writes the same files as `dermseg predict`.
imports:
- $import torch

bundle_root: .
dataset_dir: null
output_dir: $str(@bundle_root) + '/predictions'
model: dsnet  # models/model.pt; or lite, a run folder or a .pt file
overlay: false
crop: false
probabilities: false
dicom_seg: false
measure: false
mm_per_pixel: null
shard: null
device: $torch.device('cuda' if torch.cuda.is_available() else 'cpu')

# The model says what it needs: network, input size, scaling and clean-up. For model.pt that is in models/model.json.
model_file: {_target_: scripts.networks.weights.ModelFile, model: '@model'}
spec: $@model_file.spec
network_def: {_target_: scripts.networks.build_network, spec: '@spec'}
network: $@network_def.to(@device, memory_format=torch.channels_last)

preprocessing:
  _target_: Compose
  transforms:
  - {_target_: scripts.workflow.inference.LoadPhotod, spec: '@spec'}
inferer: {_target_: scripts.workflow.inference.ModelInferer, model: '@model_file'}
postprocessing:
  _target_: Compose
  transforms:
  - {_target_: scripts.workflow.inference.OutlineLesiond, spec: '@spec'}
  - {_target_: scripts.workflow.inference.AsLabelMaskd}

job:
  _target_: scripts.workflow.inference.start_job
  dataset_dir: '@dataset_dir'
  output_dir: '@output_dir'
  model: '@model_file'
  shard: '@shard'
  extras:
    _target_: scripts.predictions.outputs.Extras
    overlay: '@overlay'
    crop: '@crop'
    probabilities: '@probabilities'
    dicom_seg: '@dicom_seg'
    measure: '@measure'
forgiving_preprocessing: {_target_: scripts.workflow.inference.CarryErrord, transform: '@preprocessing', spec: '@spec'}
dataset:
  _target_: Dataset
  data: {_target_: scripts.workflow.inference.photos_to_do, job: '@job'}
  transform: $@forgiving_preprocessing
dataloader:
  _target_: torch.utils.data.DataLoader
  dataset: '@dataset'
  batch_size: null  # one photo at a time: decoding, not the network, sets the pace
  collate_fn: $dict
handlers:
- {_target_: scripts.workflow.inference.SaveLesions, job: '@job'}
- {_target_: ignite.handlers.ProgressBar, disable: null}
evaluator:
  _target_: SupervisedEvaluator
  device: '@device'
  val_data_loader: '@dataloader'
  prepare_batch: {_target_: scripts.workflow.inference.one_photo, _mode_: callable}
  decollate: false
  network: '@network'
  inferer: '@inferer'
  postprocessing: '@postprocessing'
  val_handlers: '@handlers'
  amp: $torch.device(@device).type == 'cuda'

run:
- $len(@dataset) and @evaluator.run()
- {_target_: scripts.workflow.inference.finish_job, job: '@job'}
