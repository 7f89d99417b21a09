"""YOLO: images/ with labels/. Its text files number the classes, and one of these files names them."""

LEGENDS = ("data.yaml", "*.yaml", "*.yml", "classes.txt", "obj.names")
