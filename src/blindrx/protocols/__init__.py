"""Protocols as data: the table, the files that users save, and the search that turns soft bits into frames."""
