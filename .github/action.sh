# The check step of action.yml. Its inputs come through the environment, so that none is read as shell code.
set -eu
read -ra args <<<"$SMLINT_ARGS"
if [ -n "$SMLINT_SARIF" ]; then
    smlint check ${args[@]+"${args[@]}"} --format sarif --output "$SMLINT_SARIF" -- "$SMLINT_PATH" || [ $? = 1 ]
fi
smlint check ${args[@]+"${args[@]}"} --format github -- "$SMLINT_PATH"
