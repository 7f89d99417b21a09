"""The segmenter, lesions, confidence and clicks."""
