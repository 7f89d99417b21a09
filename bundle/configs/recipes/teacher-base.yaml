# A teacher of the shipped lite: DINOv2-base with its lower four blocks frozen. It is made for a GPU.
network_name: teacher-base  # on 18 rows of tokens; `network_arguments: {rows: 24}` sets another number
epochs: 30
batch_size: 32
learning_rate: 0.001
encoder_rate_factor: 0.06
augmentation:  # no bare skin or clutter, so that it never misses a real lesion by taking it for those
- {_target_: scripts.workflow.augment.RandomView, degrees: 180, shift: 0.08, zoom: [0.8, 1.3], aspect: 1.3, close_up: 0.2}
- {_target_: scripts.workflow.augment.RandomColour, brightness: 0.25, contrast: 0.3, saturation: 0.3, cast: 0.1, grey: 0.03}
- {_target_: scripts.workflow.augment.RandomDarkCorners, prob: 0.1}
