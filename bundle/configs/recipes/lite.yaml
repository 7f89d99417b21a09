# The light network. The shipped weights add a teacher: see the model card.
network_name: lite
epochs: 60
batch_size: 16
encoder_rate_factor: 1.0
patience: 60
