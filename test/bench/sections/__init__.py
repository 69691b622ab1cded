"""Each section is a function that yields tables and checks."""
