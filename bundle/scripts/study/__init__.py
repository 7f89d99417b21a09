"""An output folder: its record, and the masks and the table that show what the record says.

Read it in this order:

| What is stored | `facts`, and `history`: how a fact changes, and how two copies of a folder merge |
| Reading        | `case`: one photo with all its facts. `record`: the whole folder                 |
| Writing        | `updates` turns an outline into facts and files, and `folder_writer` writes them |
| Deciding       | `decisions` saves what a person decides. `study` offers that to users' programs  |
| lesions.csv    | `lesion_table` writes it, and `added_cells` takes in what users typed there      |

Three words say where a photo stands:

- Its *verdict* is the stored fact: what a person last said of the outline.
- Its *standing* adds what happened since. It is `conflict` after a merge of two verdicts that differ, and `corrected`
  as soon as the mask's file was edited.
- Its *status* is the column of lesions.csv that says whether anyone should look at it.
"""
