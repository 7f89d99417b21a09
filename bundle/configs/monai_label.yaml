# An overlay on train.yaml, which `initialize` adds when MONAI Label runs it. `labelled` holds the app's photos.
start_from: dsnet  # models/model.pt, which is the model being served
output_dir: {_target_: scripts.workflow.label.next_round, bundle_root: '@bundle_root'}
datalist: {_target_: scripts.workflow.label.split_labelled, labelled: '@labelled', size: $@spec.size, start: '@start'}
train#dataset#data: $@datalist.training
validate#dataset#data: $@datalist.validation
advice: null
+run:
- {_target_: scripts.workflow.label.publish, run: '@run_folder', bundle_root: '@bundle_root'}
