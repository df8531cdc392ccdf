"""Checked rewrites of PTX, and their compilation."""
