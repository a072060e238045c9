"""Bringing treated plans into a library: named cases, or a whole archive."""
