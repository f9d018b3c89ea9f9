# Written by envs/update.py, with the pins of constraints.txt.
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - pip:
      - filelock==4.7.0
      - fsspec==2026.9.0
      - jinja2==3.1.6
      - markupsafe==3.0.4
      - mpmath==1.3.0
      - networkx==3.6.1
      - numpy==2.4.6
      - pillow==13.0.0
      - setuptools==84.2.1
      - sympy==1.14.0
      - torch==2.14.1
      - torchcodec==1.0.0
      - torchvision==0.29.1
      - typing-extensions==4.16.0
