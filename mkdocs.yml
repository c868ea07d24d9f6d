site_name: treesearch
site_description: Prune decision trees and combine classifiers, as search in a state space.
theme:
  name: readthedocs
  highlightjs: false
markdown_extensions:
  - tables
  - fenced_code
  - toc
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_source: false
            show_root_heading: true
            show_root_full_path: false
            show_bases: false
            heading_level: 3
            inherited_members: true
            filters: ["!^_"]
nav:
  - index.md
  - tutorial.md
  - concepts.md
  - choosing-a-method.md
  - metrics.md
  - studies.md
  - pictures.md
  - plugins.md
  - gallery.md
  - scikit-learn.md
  - models.md
  - forests.md
  - combining.md
  - choosing-a-rule.md
  - command-line.md
  - files.md
  - limits.md
  - performance.md
  - api.md
  - architecture.md
extra_css: [tables.css]
