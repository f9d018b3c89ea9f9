# Written by envs/update.py, with the pins of constraints.txt.
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - pip:
      - diskcache==5.6.4
      - jinja2==3.1.6
      - llama-cpp-python==0.3.38
      - markupsafe==3.0.4
      - numpy==2.4.6
      - typing-extensions==4.16.0
