# The registry that runs when a config names none. See docs/xla.md.
# examples/export_xla.py writes the .mlir files.

benchmarks:
  - name: attention
    description: "Causal attention: 8 heads of 64 over 256 tokens."
    input_artifact: {input_format: STABLEHLO_MLIR, artifact_path: attention.mlir}
    hardware_execution_configs: &one_device
      - &cpu
        hardware_category: CPU_X86
        target_metrics: [WALL_TIME, CPU_TIME]
        workflow_type: [PRESUBMIT, POSTSUBMIT, SCHEDULED]
        runtime_flags: ["--num_repeats=50"]
      - {<<: *cpu, hardware_category: CPU_ARM64}
      - &gpu
        <<: *cpu
        hardware_category: GPU_L4
        target_metrics: [GPU_DEVICE_TIME, PEAK_GPU_MEMORY]
      - {<<: *gpu, hardware_category: GPU_H100}
    github_labels: [attention]

  - name: layer_norm
    description: "Layer normalisation of 2,048 rows of 768."
    input_artifact: {input_format: STABLEHLO_MLIR, artifact_path: layer_norm.mlir}
    hardware_execution_configs: *one_device

  - name: convolution
    description: "A 3×3 convolution of 64 channels at 56×56, with ReLU."
    input_artifact: {input_format: STABLEHLO_MLIR, artifact_path: convolution.mlir}
    hardware_execution_configs: *one_device

  - name: recurrent_scan
    description: "256 steps of a recurrent cell of 128 units."
    input_artifact: {input_format: STABLEHLO_MLIR, artifact_path: recurrent_scan.mlir}
    hardware_execution_configs: *one_device

  - name: sgd_step
    description: "One training step of a layer, whose weights are donated."
    input_artifact: {input_format: STABLEHLO_MLIR, artifact_path: sgd_step.mlir}
    hardware_execution_configs: *one_device

  - name: all_reduce
    description: "The sum of 4 MiB over two replicas."
    input_artifact: {input_format: HLO_TEXT, artifact_path: all_reduce.hlo}
    hardware_execution_configs:
      - {<<: *cpu, topology: {num_devices_per_host: 2}}
      - {<<: *cpu, topology: {num_devices_per_host: 2}, hardware_category: CPU_ARM64}
    github_labels: [collectives]
