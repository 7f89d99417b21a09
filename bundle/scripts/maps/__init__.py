"""Wide photos, such as a back: finds every lesion, and says which lesion is which in the photos of two visits."""
