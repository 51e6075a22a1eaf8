name: smlint
description: Check TensorFlow SavedModels, and annotate the run with the findings
inputs:
  path:
    description: An export, an archive, or a folder to search
    default: .
  args:
    description: Further arguments for `smlint check`, separated by spaces
    default: ""
  sarif-file:
    description: Also write a SARIF report to this file
    default: ""
runs:
  using: composite
  steps:
    - name: Build smlint
      shell: bash
      run: command -v smlint || cargo install --quiet --locked --path "$GITHUB_ACTION_PATH"
    - name: Check
      shell: bash
      env:
        SMLINT_PATH: ${{ inputs.path }}
        SMLINT_ARGS: ${{ inputs.args }}
        SMLINT_SARIF: ${{ inputs.sarif-file }}
      run: bash "$GITHUB_ACTION_PATH/.github/action.sh"
