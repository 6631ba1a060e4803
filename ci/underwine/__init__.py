"""The code of ci/windows."""
