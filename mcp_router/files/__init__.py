"""Reading what users keep on disk. The core is pure, so all of its file access is here."""
