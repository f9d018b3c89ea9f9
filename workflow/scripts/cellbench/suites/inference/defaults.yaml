inference:
  recipes: {}
  implementations:
    [onnxruntime, openvino, torch, torch_compile, onnxruntime_int8, openvino_bf16, torch_bf16, torch_fp16]
  seeds: [1]
  batch: [1]
  threads: null
  latency: null
  max_loss: 0.01
  save: null
  warmup_seconds: 0.25
  seconds: 1
  steps: 10
  tail_seconds: 0
generation:
  recipes: {}
  implementations: [llama_cpp, ort_genai, transformers]
  seeds: [1]
  batch: [1]
  prompt_tokens: [128]
  new_tokens: 32
  threads: null
  latency: null
  max_loss: 0.01
  save: null
  warmup_seconds: 0.25
  seconds: 1
  steps: 3
