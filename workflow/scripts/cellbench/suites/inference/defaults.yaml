inference:
  recipes: {}
  implementations: [torch, torch_compile, onnxruntime, openvino, onnxruntime_int8]
  seeds: [1, 2, 3]
  batch: [1]
  threads: null
  latency: null
  warmup_seconds: 0.5
  seconds: 1
  steps: 40
  tail_seconds: 5
