# DSNet with the default recipe, which train.yaml holds.
network_name: dsnet
