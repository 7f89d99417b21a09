# The overlay with which `lite` learns HAM10000's masks. tools/weights.py adds the column `source` to the dataset.
+augmentation:
- {_target_: scripts.workflow.augment.RandomCoarse, prob: 0.12}
smaller_datasets: $[item for item in @datalist.training if item['example'].pair.columns['source'] != 'ham10000']
train#dataset#data: $@datalist.training + @smaller_datasets  # An epoch holds those twice, and HAM10000 once.
