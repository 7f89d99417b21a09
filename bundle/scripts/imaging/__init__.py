"""Photos and masks: reading, resizing, clean-up and measures. Nothing here imports torch or monai."""
