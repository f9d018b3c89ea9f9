rgb:
  <<: &loader
    data: sample  # Or a folder, shards, or a tar archive by path or address
    sha256: null  # The archive's checksum. Leave it out once, and the error prints it
    selection: random  # Or first, in sorted order
    # Each fixes the file order and the randomness. Unless you list them, more are added
    seeds: [137, 138, 139]

    workers: 2  # Loader processes, or DALI's threads. 0 loads in the consuming process
    prefetch: 2  # Batches that each worker may have waiting
    consumer_threads: 1  # torch's threads in the consuming process
    start_method: auto  # fork (the choice on Linux), spawn or forkserver
    warmup_batches: null  # By default (prefetch + 1) × workers
    # By default 10 × workers. One that would bias the result gives a warning
    measured_batches: null

    model_rate: null  # The samples/s that your model consumes, or the name of a training recipe
    include: []  # Patterns of files and folders, at any depth and in any letter case
    exclude: []  # The same
  limit: 1000  # How many files to use; null for all
  format: null  # files, webdataset, parquet or litdata. By default that of the data
  decoder: own  # Or a decoder's name
  page_cache: warm  # Or cold, which needs as many images as a cell reads
  image_column: null  # Which of a shard's images is meant, as in mask.png
  dtype: float32  # Or float16: the type of a normalised batch
  search: false  # Search the implementations with their decoders and workers, as `images` does
  consumer: null  # A model that each batch trains: torchvision's, timm:NAME or FILE.py:FUNCTION
  compile: false  # Whether that model is compiled
  autocast: false  # Whether it runs under bfloat16 autocast
  # Names, or all. The _gpu rows run only on CUDA
  implementations: [pillow_cpu, torchvision_cpu, torchvision_gpu, kornia_cpu, kornia_gpu]
  recipes: [Resize, HorizontalFlip, Rotate]  # Names, all, or chains of your own
  batch: [32]  # Batch sizes. They are never pooled
  size: 224  # The output's side. For rgb, also a height and width, as in 512x256
  # For Normalize, on the scale of 0 to 1: one value, or one for each channel
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]  # The same

9ch:
  <<: *loader
  limit: 200
  implementations: [torchvision_cpu, torchvision_gpu, kornia_cpu, kornia_gpu]
  recipes: [Resize, HorizontalFlip, Rotate]
  batch: [16]
  size: 224
  mean: 0.5
  std: 0.25
  channels: 9  # The number of bands
  bands: auto  # Or first or last, where both ends of the array have that length

video:
  <<: *loader
  limit: 40
  implementations: [torchvision_cpu, torchvision_gpu, kornia_cpu, kornia_gpu]
  recipes: [Resize, HorizontalFlip, Rotate]
  batch: [2]
  size: 224
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
  frames: 16  # In each sample

volume:
  <<: *loader
  limit: 20
  implementations: [monai_cpu, monai_gpu, torchio_cpu]
  recipes: [Flip, Affine, GaussianBlur]
  batch: [2]
  size: 96
  mean: 0.5
  std: 0.25
  value_range: []  # As in [-1000, 400]. By default each volume's extremes
