# Four storage formats and six decoders, ranked together. It needs the extra of each.
results: results-formats
rgb:
  format: [files, webdataset, parquet, litdata]
  decoder: [pillow, torchvision, torchcodec, opencv, simplejpeg, pyvips]
  implementations: [torchvision_cpu]
  recipes: [RandomResizedCrop]
