inference:
  # Name → a model, or {model, tolerance} with the flags of `infer` for a model and its inputs
  recipes: {}
  # Or your own, with a runtime as its backend
  implementations:
    [onnxruntime, openvino, torch, torch_compile, onnxruntime_int8, openvino_bf16, torch_bf16, torch_fp16]
  seeds: [1]  # Each is a fresh start. Unless you list them, more are added
  batch: [1]  # Batch sizes
  threads: null  # For every row. By default the fastest physical cores
  latency: null  # A limit on the p95, or on the first token, with its unit
  max_loss: 0.01  # Within which a lossy row may win
  save: null  # A new folder, to which the target gate copies the winner
  warmup_seconds: 0.25  # The shortest warm-up
  seconds: 1  # The shortest window
  steps: 10  # The fewest steps of a window
  tail_seconds: 0  # How long it goes on towards 200 steps
generation:
  # Name → a model, or {model, gguf, prompts, max_inputs, trust_remote_code, allow_pickle}
  recipes: {}
  implementations: [llama_cpp, ort_genai, transformers]  # Rows, or engines for their usual rows
  seeds: [1]
  batch: [1]
  prompt_tokens: [128]  # The lengths of a timed prompt
  new_tokens: 32  # The length of its reply
  threads: null
  latency: null
  max_loss: 0.01
  save: null
  warmup_seconds: 0.25
  seconds: 1
  steps: 3
