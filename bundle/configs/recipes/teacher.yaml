# A teacher that a CPU can train: DINOv2-small with its lower four blocks frozen.
network_name: teacher
epochs: 15
learning_rate: 0.001
encoder_rate_factor: 0.06
