"""An output folder: its record, and the masks and the table that show what the record says.

Read it in this order:

- `facts`: what is stored about a photo. `history`: how each fact changes, and how two copies of a folder merge.
- `case`: one photo with all its facts. `record`: the whole folder, as it is read from disk.
- `updates`: turns an outline into facts and files. `held_folder`: writes those, and keeps the files in step.
- `decisions`: saves what a person decides. `study`: the same for users' programs.
"""
