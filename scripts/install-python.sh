#!/bin/sh
# Makes sure that a virtual environment exists and has what a requirements file lists.
set -eu

environment=${1:?usage: $0 DIRECTORY REQUIREMENTS}
[ -x "$environment/bin/pip" ] || python3 -m venv "$environment"
"$environment/bin/pip" install --quiet --disable-pip-version-check -r "$2" >&2
