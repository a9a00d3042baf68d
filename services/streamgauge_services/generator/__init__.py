"""The generator service: synthetic streams and files in, events out."""
