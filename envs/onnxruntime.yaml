# Written by envs/update.py, with the pins of constraints.txt.
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - pip:
      - flatbuffers==26.12.11
      - ml-dtypes==0.7.0
      - mpmath==1.3.0
      - numpy==2.4.6
      - onnx==1.24.0
      - onnxruntime==1.32.0
      - packaging==25.0
      - protobuf==7.37.1
      - sympy==1.14.0
