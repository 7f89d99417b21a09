"""Pages, galleries and figures."""
