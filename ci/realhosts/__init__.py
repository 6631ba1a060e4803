"""Runs official SDK clients and halfclose on the same servers, and compares how each stops them."""
