"""Installs pinned real servers outside the tree and checks them with halfclose."""
