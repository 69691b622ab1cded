#!/bin/sh
# scripts/npz.py against a real server. Debian's NumPy and SciPy belong to the system's Python.
exec scripts/cluster.sh "${NUMPY_PYTHON:-/usr/bin/python3}" test/system/test_npz.py
