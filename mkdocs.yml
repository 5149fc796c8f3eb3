site_name: mcpy
theme: readthedocs
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions:
  - pymdownx.superfences
  - pymdownx.highlight: { noclasses: true }
nav:
  - index.md
  - Start: [tutorial.md, from-cmake.md, cmake-face.md, glossary.md]
  - Use: [every-day.md, testing.md, questions.md, machine-code.md, verify.md, python.md, pytorch.md, shipping.md, recipes.md]
  - Depend: [packages.md, conda.md, foreign.md, workspaces.md, toolkits.md]
  - Languages and backends:
      - modules.md
      - fortran.md
      - cuda.md
      - backends/hip.md
      - backends/sycl.md
      - backends/openmp.md
      - backends/vulkan.md
      - backends/opencl.md
      - backends/mojo.md
      - backends/ascend.md
  - Speed: [incremental.md, compiling-less.md, scaling.md, performance.md]
  - Reference: [manifest.md, command-line.md, errors.md]
  - Extend: [rule-packs.md, types.md, architecture.md]
