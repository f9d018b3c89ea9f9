# Written by envs/update.py, with the pins of constraints.txt.
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - pip:
      - numpy==2.4.6
      - openvino-telemetry==2026.5.1
      - openvino==2026.5.1
