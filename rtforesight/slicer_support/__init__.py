"""What both Slicer modules need.

`jobs`, `packages`, `results`, `table_nodes`, `charts` and `coordinates` work on a bare scene. The rest needs the
application.
"""
