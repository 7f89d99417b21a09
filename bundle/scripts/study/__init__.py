"""An output folder: its record, and the masks and the table that show it. `study.Study` is the way in."""
