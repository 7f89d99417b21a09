"""The review page and its server. This file imports nothing, so that `dermseg review --help` is quick."""

USUAL_PORT = 8421  # A browser keeps unsaved edits by port, so a restart should find the same one.
LONGEST_NAME = 100  # characters of a reviewer's name
