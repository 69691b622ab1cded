#!/bin/sh
# Runs a command as the owner of a throwaway cluster: the caller, or "nobody" in place of root,
# whom PostgreSQL refuses.
set -eu

if [ "$(id -u)" -ne 0 ]; then
    exec "$@"
fi
cd / # "nobody" may be unable to read the caller's directory
exec setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@"
