# Build with `make docs`, which first lists the public names for docs/api.md.
site_name: dq-outliers
site_description: A data-quality gate for tables
site_dir: build/site
use_directory_urls: false
strict: true

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # the site loads nothing from the network
  features: [content.code.copy, navigation.sections, search.highlight]

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Guides:
      - suites.md
      - learning.md
      - pandera.md
      - gx.md
      - reports.md
      - files.md
      - engines.md
      - adding-a-rule.md
  - Background:
      - methods.md
      - studies.md
      - performance.md
  - Reference:
      - rules.md
      - rules-by-engine.md
      - api.md
      - limits.md
      - glossary.md

markdown_extensions:
  - toc: { permalink: true, toc_depth: 3 }
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets: { check_paths: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            docstring_section_style: list
            filters: ["!^_", "!^model_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
