"""Change between visits: the table of visits, each photo's size in millimetres, and the error of measurement."""
