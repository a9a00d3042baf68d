"""The generator, classifier and metrics services, their runtime and the command line."""
