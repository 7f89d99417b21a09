"""An output folder of masks, as the command and the bundle both write it."""
