# The multi-scale residual U-Net as Venkatesh et al. trained it. Our choices, where the paper gives no detail: the widths,
# 100 epochs of one pass each, a constant rate, and DSNet's loss, since the paper gives no formula for its own.
network_name: msr-unet
input_size: [256, 256]
scaling: unit  # the network takes the hue from these values
threshold: 0.5
cleanup: none
epochs: 100
batch_size: 4
learning_rate: 0.001
weight_decay: 0.0
pool_iou_over_batch: true
iou_smoothing: 1.0e-5
augmentation:  # with both flips
- {_target_: scripts.workflow.augment.RandomView, degrees: 45, shift: 0.1, zoom: [0.9, 1.1]}
optimizer: {_target_: torch.optim.Adam, params: '@parameters', weight_decay: '@weight_decay', fused: true}
lr_scheduler: {_target_: torch.optim.lr_scheduler.ConstantLR, optimizer: '@optimizer', factor: 1.0}
+validate#handlers:  # At this batch size the running statistics lag behind the weights; see docs/papers.md.
- {_target_: scripts.workflow.norms.RecomputeBatchNorm, network: '@network', loader: '@train#dataloader'}
