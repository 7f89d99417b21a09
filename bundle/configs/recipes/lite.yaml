# The light network. The shipped weights add a teacher: see the model card.
network_name: lite
epochs: 38
batch_size: 16
learning_rate: $0.0005 if @start_from else 0.002
encoder_rate_factor: 0.5
