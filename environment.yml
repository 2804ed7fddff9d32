# For conda, mamba, micromamba and Binder. The pip versions are those of requirements.txt.
name: qlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - ipywidgets=8.1.9
  - jupyterlab=4.6.4
  - matplotlib=3.11.2
  - nbval=0.11.0
  - numpy=2.5.4
  - pip
  - pip:
      - anywidget==0.11.0
      - gguf==0.19.0
      - huggingface-hub==2.9.0
      - lazy-loader==0.6
      - ml-dtypes==0.7.0
      - numba==0.68.1
      - safetensors==0.8.0
      - tokenizers==1.0.1
      - tqdm==4.70.2
      - hypothesis==6.179.0
      - threadpoolctl==3.8.0
      - .
