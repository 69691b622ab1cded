"""Measures gpoison against its targets and its peers. Run it with `make bench`."""
