name: halfclose
description: Checks that a stdio JSON-RPC server ends its life properly. Needs a Linux runner.

inputs:
  args:
    description: >-
      What follows `halfclose` on its command line, such as `check -- python server.py`. Quotes and backslashes
      group words, and nothing is expanded. When it is empty, the action only puts halfclose on the PATH.
    default: ""
  working-directory:
    description: The folder to run in.
    default: "."
  binary:
    description: The path of a halfclose binary. Without one, the action builds its own source with cargo.
    default: ""

# Inputs reach the scripts as environment variables only, never as shell text.
runs:
  using: composite
  steps:
    - id: source
      if: inputs.binary == ''
      shell: bash
      run: exec "$GITHUB_ACTION_PATH/packaging/action/describe"
    - id: cache
      if: inputs.binary == ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.source.outputs.root }}
        key: halfclose-${{ runner.arch }}-${{ steps.source.outputs.digest }}
    - shell: bash
      env:
        HALFCLOSE_BINARY: ${{ inputs.binary }}
        HALFCLOSE_ROOT: ${{ steps.source.outputs.root }}
      run: exec "$GITHUB_ACTION_PATH/packaging/action/install"
    # Saved before the check, because `actions/cache` saves only when the whole job passes.
    - if: inputs.binary == '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.source.outputs.root }}
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - if: inputs.args != ''
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        HALFCLOSE_ARGS: ${{ inputs.args }}
      run: exec "$GITHUB_ACTION_PATH/packaging/action/run"
