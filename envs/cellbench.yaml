# Under --sdm conda, the environment of users' own functions. Its pins are those of constraints.txt.
# AlbumentationsX is left out for its licence: add albumentationsx[headless] to use it.
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - pip:
      - av==18.1.1
      - fastjsonschema==2.22.3
      - imagecodecs==2026.3.6
      - jax==0.10.2
      - jaxlib==0.10.2
      - Jinja2==3.1.6
      - kornia==0.9.2
      - kornia_rs==0.2.0
      - lark==1.3.1
      - matplotlib==3.11.2
      - nibabel==5.5.0
      - numpy==2.4.6
      - nvidia-dali-cuda120==2.4.0
      - nvidia-ml-py==13.620.70
      - packaging==25.0
      - pandas==3.1.2
      - pillow==13.0.0
      - psutil==7.2.2
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - PyYAML==6.0.5
      - scikit-image==0.26.0
      - scipy==1.17.1
      - simplejpeg==1.9.0
      - torch==2.14.1
      - torchvision==0.29.1
