"""Reading and writing catalogs, configs and logs, so that the core needs no file access."""
