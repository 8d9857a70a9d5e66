site_name: susiemix-ppl
# The whole checkout, so that the README is the home page, and links are the same as in the source.
docs_dir: ..
exclude_docs: |
  *
  !/README.md
  !/CHANGELOG.md
  !/docs/*.md
  !/docs/*.css
  !/docs/figures/*
  !/notebooks/*.ipynb
  !/assets/**
  !/css/**
  !/js/**
  !/img/**
  !/search/**
use_directory_urls: false
extra_css: [docs/tables.css]
theme:
  name: readthedocs
  highlightjs: false

nav:
  - Home: README.md
  - Learn:
      - docs/concepts.md
      - GWAS tutorial: docs/tutorial-gwas.md
      - QTL tutorial: docs/tutorial-qtl.md
      - Several traits: docs/traits.md
      - docs/results.md
  - Use:
      - docs/files.md
      - docs/people.md
      - docs/studies.md
      - docs/coloc.md
      - docs/reference-panels.md
      - docs/python.md
      - docs/pymc.md
      - docs/switching.md
  - Look up:
      - docs/outputs.md
      - docs/api.md
      - docs/model.md
      - docs/validation.md
      - docs/performance.md
      - docs/development.md
      - CHANGELOG.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

plugins:
  - search
  - mkdocstrings:
      custom_templates: templates
      handlers:
        python:
          paths: [..]
          options:
            docstring_style: numpy
            docstring_options: {warn_missing_types: false}
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
