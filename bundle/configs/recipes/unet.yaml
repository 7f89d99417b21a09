# DSNet's U-Net baseline, on the recipe of dsnet-paper.yaml. Our choices: the widths, batch norm and no pretraining.
network_name: unet
scaling: per-photo
threshold: isodata
cleanup: largest
epochs: 100
batch_size: 5
learning_rate: 1.0
encoder_rate_factor: 1.0
weight_decay: 0.0
pool_iou_over_batch: true
iou_smoothing: 1.0e-5
augmentation:  # with both flips
- {_target_: scripts.workflow.augment.RandomView, degrees: 90, shift: 0.1, zoom: [0.8, 1.2]}
optimizer: {_target_: torch.optim.Adadelta, params: '@parameters', rho: 0.95, weight_decay: '@weight_decay'}
# torch waits one epoch longer than its patience: this is the paper's 8.
lr_scheduler: {_target_: torch.optim.lr_scheduler.ReduceLROnPlateau, optimizer: '@optimizer', factor: 0.6, patience: 7}
schedule_by_epoch: true
schedule_argument: "$lambda trainer: @validate#evaluator.state.metrics.get('val_loss', float('inf'))"
+validate#handlers:  # At this batch size the running statistics lag behind the weights; see docs/papers.md.
- {_target_: scripts.workflow.norms.RecomputeBatchNorm, network: '@network', loader: '@train#dataloader'}
