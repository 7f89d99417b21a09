# The network that corrects a mask from clicks; see docs/clicks.md. val_jaccard is the score after one simulated border click.
network_name: clicks
start_from: lite
keep_pruned: false  # The click network uses all its channels.
first_masks_from: lite  # the model whose masks the simulated user corrects
epochs: 16
batch_size: 8  # new photos in a step; as many again come back for another click
learning_rate: 0.002
encoder_rate_factor: 0.5
augmentation:  # with more close-ups than the default, since `refine` crops around the lesion
- {_target_: scripts.workflow.augment.RandomView, degrees: 180, shift: 0.12, zoom: [0.7, 1.3], aspect: 1.3, close_up: 0.4}
- {_target_: scripts.workflow.augment.RandomColour, brightness: 0.25, contrast: 0.3, saturation: 0.3, cast: 0.1, grey: 0.03}
- {_target_: scripts.workflow.augment.RandomTan, prob: 0.1}
- {_target_: scripts.workflow.augment.RandomDarkCorners, prob: 0.1}
- {_target_: scripts.workflow.augment.RandomMargin, prob: 0.05}

first_masks:
  _target_: scripts.workflow.click_training.FirstMasks
  model: '@first_masks_from'
  scaling: '@scaling'
  device: '@device'
simulated_user: {_target_: scripts.workflow.click_training.SimulatedUser, first_masks: '@first_masks'}
train#trainer#prepare_batch: '@simulated_user'
+train#handlers: ['@simulated_user']
validate#evaluator#prepare_batch: {_target_: scripts.workflow.click_training.OneBorderClick, first_masks: '@first_masks'}
+settings: {first_masks_from: '@first_masks_from'}

baseline: null  # The starting model takes no clicks, so the result cannot be compared with it.
advice: {_target_: scripts.workflow.click_training.advise, _disabled_: $@rank > 0, run: '@run_folder'}
