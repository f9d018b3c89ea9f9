# Written by envs/update.py, with the pins of constraints.txt.
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - pip:
      - jax==0.10.2
      - jaxlib==0.10.2
      - ml-dtypes==0.7.0
      - numpy==2.4.6
      - opt-einsum==3.4.0
      - scipy==1.17.1
