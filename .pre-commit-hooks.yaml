# An export is a folder, so the hook takes no list of files. Name the folders in `args`.
- id: smlint
  name: smlint
  description: Check the TensorFlow SavedModels in the repository
  entry: smlint check
  language: rust
  pass_filenames: false
  files: (^|/)(saved_model\.pb(txt)?|smlint\.toml|(variables|assets|assets\.extra)/[^/]+)$
