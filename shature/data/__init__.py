"""Readers for public data sets, and the prepared format that training reads."""
