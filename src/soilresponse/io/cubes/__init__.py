"""Satellite and weather cubes to records. Needs the extra `grid`."""
