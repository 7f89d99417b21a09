# Segments the photos in dataset_dir, and writes the same files as `dermseg predict`, by the same rules for a rerun.
imports:
- $import torch

bundle_root: .
dataset_dir: null
output_dir: $str(@bundle_root) + '/predictions'
model: null  # models/model.pt, which is dsnet; or lite, a run folder or a .pt file
threshold: null  # in place of the model's
all_lesions: false
replace: false  # redo every prediction that nobody has accepted or corrected
overlay: false
crop: false
crop_margin: 0.1
crop_square: false
crop_size: null
probabilities: false
dicom_seg: false
measure: false
mm_per_pixel: null
ruler: null  # find a ruler in each photo; the millimetres between its finest ticks
shard: null
batch_size: 4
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
preprocessing:
  _target_: Compose
  transforms:
  - '@load'
  - '@to_unit'
  - {_target_: Compose, transforms: '@intensity'}
  - {_target_: scripts.workflow.monai_label.ServeModeld, model: '@model_file'}
postprocessing:
  _target_: Compose
  transforms:
  - {_target_: Activationsd, keys: pred, sigmoid: true}
  - {_target_: Compose, transforms: '@smoothing'}
  - '@outline'
  - {_target_: scripts.workflow.monai_label.AsLabelMaskd}

model_label:
  _target_: scripts.workflow.inference_parts.checked_label
  model: '@model_file'
  preprocessing: '@preprocessing'
  network: '@network'
  inferer: '@evaluator#inferer'
  postprocessing: '@evaluator#postprocessing'
job:
  _target_: scripts.workflow.inference_parts.start_job
  dataset_dir: '@dataset_dir'
  output_dir: '@output_dir'
  method: {_target_: scripts.study.facts.Method, model: '@model_label', threshold: '@threshold', all_lesions: '@all_lesions'}
  model_named: $@model is not None or @model_label != @model_file.label
  replace: '@replace'
  mm_per_pixel: '@mm_per_pixel'
  ruler_mm: '@ruler'
  terms: $@model_file.spec.terms
  shard: '@shard'
  extras:
    _target_: scripts.inference.photo_outputs.Extras
    overlay: '@overlay'
    crop: '@crop'
    crop_margin: '@crop_margin'
    crop_square: '@crop_square'
    crop_size: '@crop_size'
    probabilities: '@probabilities'
    dicom_seg: '@dicom_seg'
    measure: '@measure'
forgiving_preprocessing: {_target_: scripts.workflow.inference_parts.Preprocessd, transform: '@preprocessing'}
dataset:
  _target_: Dataset
  data: {_target_: scripts.workflow.inference_parts.photos_to_do, job: '@job'}
  transform: $@forgiving_preprocessing
dataloader: {_target_: torch.utils.data.DataLoader, dataset: '@dataset', batch_size: '@batch_size', collate_fn: $list}
handlers:
- {_target_: ignite.handlers.ProgressBar, disable: null}
evaluator:
  _target_: SupervisedEvaluator
  device: '@device'
  val_data_loader: '@dataloader'
  iteration_update: {_target_: scripts.workflow.inference_parts.predict_items, _mode_: callable}
  decollate: false
  network: {_target_: scripts.networks.fused_layers.streamlined, network: '@network'}
  inferer: '@inferer'
  postprocessing: '@postprocessing'
  val_handlers: '@handlers'
  amp: $torch.device(@device).type == 'cuda'

initialize: []
run:
- {_target_: scripts.workflow.inference_parts.run_job, job: '@job', evaluator: '@evaluator'}
