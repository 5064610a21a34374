site_name: primprep
site_description: Data pipeline and trainer for compositional generalisation in vision and language
site_dir: build/site
use_directory_urls: false # So that the site opens from disk, with no server.
strict: true

nav:
  - Home: index.md # Made from README.md, by the hook.
  - Tutorial: tutorial.md
  - Concepts: concepts.md
  - How to:
      - sources.md
      - compositions.md
      - effects.md
      - layers.md
      - negatives.md
      - backends.md
      - running.md
      - checking.md
      - training.md
      - sweeps.md
      - zero-shot.md
      - tuning.md
      - export.md
      - python.md
      - streaming.md
      - masks.md
      - extending.md
  - Reference:
      - reference/commands.md
      - reference/api.md
      - reference/format.md
  - Background:
      - results.md
      - papers.md
      - architecture.md

exclude_docs: |
  /_tools/
  /playground/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # Its fonts would come from the network.
  palette:
    primary: blue grey
  features: [content.code.copy, navigation.footer, navigation.sections, toc.follow]
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

hooks: [docs/_tools/hooks.py]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [schemas, pipeline, training]
          options:
            extensions: [docs/_tools/keywords.py]
            docstring_options:
              warn_missing_types: false
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_source: false
